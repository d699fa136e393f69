//! Every host that reads skills from a folder, and every target that reads none. Adding one is
//! adding a row.
//!
//! A path starts at the home folder (`~`), at the project (`.`) or at one of [`VARIABLES`].
//! Of folders joined by `|`, the first whose parent exists is used.

use skillhold_model::receipt::InstallMode;

use super::{HostRow, SHARED, SHARED_HOME, host, limits, target};
use crate::{Provider, Target};

/// The environment variables that move a host's folders, and where in the home folder those are without them.
pub const VARIABLES: &[(&str, Option<&str>)] = &[
    ("APPDATA", None),
    ("AUTOHAND_HOME", Some(".autohand")),
    ("CLAUDE_CONFIG_DIR", Some(".claude")),
    ("CLINE_DIR", Some(".cline")),
    ("CODEBUDDY_CONFIG_DIR", Some(".codebuddy")),
    ("CODEX_HOME", Some(".codex")),
    ("CONTINUE_GLOBAL_DIR", Some(".continue")),
    ("COPILOT_HOME", Some(".copilot")),
    ("FACTORY_HOME_OVERRIDE", Some("")),
    ("FLATPAK_XDG_CONFIG_HOME", None),
    ("GEMINI_CLI_HOME", Some("")),
    ("GROK_HOME", Some(".grok")),
    ("HERMES_HOME", Some(".hermes")),
    ("KIMI_CODE_HOME", Some(".kimi-code")),
    ("KIRO_HOME", Some(".kiro")),
    ("OPENCLAW_STATE_DIR", Some(".openclaw")),
    ("OPENCODE_CONFIG_DIR", None),
    ("PI_CODING_AGENT_DIR", Some(".pi/agent")),
    ("QODER_CONFIG_DIR", Some(".qoder")),
    ("QWEN_HOME", Some(".qwen")),
    ("SARVAM_HOME", Some(".sarvam")),
    ("VIBE_HOME", Some(".vibe")),
    ("XDG_CONFIG_HOME", Some(".config")),
    ("XDG_DATA_HOME", Some(".local/share")),
];

/// Id, name, project folder, user folder, and the paths that show that it is installed.
#[rustfmt::skip]
pub(super) static ROWS: &[HostRow] = &[
    host("adal", "AdaL", ".adal/skills", "~/.adal/skills", &["~/.adal"]),
    host("aider-desk", "AiderDesk", ".aider-desk/skills", "~/.aider-desk/skills", &["~/.aider-desk"]),
    host("amp", "Amp", SHARED, "$XDG_CONFIG_HOME/agents/skills", &["$XDG_CONFIG_HOME/amp"]),
    host("antigravity", "Antigravity", SHARED, "~/.gemini/antigravity/skills", &["~/.gemini/antigravity"]),
    host("antigravity-cli", "Antigravity CLI", SHARED, "~/.gemini/antigravity-cli/skills",
        &["~/.gemini/antigravity-cli"]),
    host("astrbot", "AstrBot", "data/skills", "~/.astrbot/data/skills", &["./data/skills", "~/.astrbot"]),
    host("augment", "Augment", ".augment/skills", "~/.augment/skills", &["~/.augment"]),
    host("autohand-code", "Autohand Code CLI", ".autohand/skills", "$AUTOHAND_HOME/skills", &["$AUTOHAND_HOME"]),
    host("bob", "IBM Bob", ".bob/skills", "~/.bob/skills", &["~/.bob"]),
    host("claude-code", "Claude Code", ".claude/skills", "$CLAUDE_CONFIG_DIR/skills", &["$CLAUDE_CONFIG_DIR"])
        .also(&["claude"]).mode(InstallMode::ClaudeSkillUpload).limits(&limits::CLAUDE),
    host("cline", "Cline", SHARED, SHARED_HOME, &["$CLINE_DIR"]),
    host("codearts-agent", "CodeArts Agent", ".codeartsdoer/skills", "~/.codeartsdoer/skills", &["~/.codeartsdoer"]),
    host("codebuddy", "CodeBuddy", ".codebuddy/skills", "$CODEBUDDY_CONFIG_DIR/skills",
        &["./.codebuddy", "$CODEBUDDY_CONFIG_DIR"]),
    host("codemaker", "Codemaker", ".codemaker/skills", "~/.codemaker/skills", &["~/.codemaker"]),
    host("codestudio", "Code Studio", ".codestudio/skills", "~/.codestudio/skills", &["~/.codestudio"]),
    host("codex", "Codex", SHARED, SHARED_HOME, &["$CODEX_HOME", "/etc/codex"])
        .limits(&limits::CODEX),
    host("command-code", "Command Code", ".commandcode/skills", "~/.commandcode/skills", &["~/.commandcode"]),
    host("continue", "Continue", ".continue/skills", "$CONTINUE_GLOBAL_DIR/skills",
        &["./.continue", "$CONTINUE_GLOBAL_DIR"]),
    host("cortex", "Cortex Code", ".cortex/skills", "~/.snowflake/cortex/skills", &["~/.snowflake/cortex"]),
    host("crush", "Crush", ".crush/skills", "$XDG_CONFIG_HOME/crush/skills", &["$XDG_CONFIG_HOME/crush"]),
    host("cursor", "Cursor", SHARED, "~/.cursor/skills", &["~/.cursor"]),
    host("deepagents", "Deep Agents", SHARED, "~/.deepagents/agent/skills", &["~/.deepagents"]),
    host("devin", "Devin for Terminal", ".devin/skills", "$XDG_CONFIG_HOME/devin/skills", &["$XDG_CONFIG_HOME/devin"]),
    host("dexto", "Dexto", SHARED, SHARED_HOME, &["~/.dexto"]),
    host("droid", "Droid", SHARED, "$FACTORY_HOME_OVERRIDE/.factory/skills", &["$FACTORY_HOME_OVERRIDE/.factory"])
        .also(&["factory"]),
    host("eve", "Eve", "agent/skills", "", &["./agent"])
        .needs_package("eve"),
    host("firebender", "Firebender", SHARED, "~/.firebender/skills", &["~/.firebender"]),
    host("forgecode", "ForgeCode", ".forge/skills", "~/.forge/skills", &["~/.forge"]),
    host("fx", "fx", SHARED, SHARED_HOME, &["~/.fx"]),
    host("gemini-cli", "Gemini CLI", SHARED, "$GEMINI_CLI_HOME/.agents/skills", &["$GEMINI_CLI_HOME/.gemini"])
        .also(&["gemini"]).limits(&limits::GEMINI),
    host("github-copilot", "GitHub Copilot", SHARED, SHARED_HOME, &["$COPILOT_HOME"])
        .also(&["copilot", "copilot-cli"]).limits(&limits::COPILOT),
    host("goose", "Goose", ".goose/skills", "$XDG_CONFIG_HOME/goose/skills", &["$XDG_CONFIG_HOME/goose"]),
    host("grok", "Grok Build", ".grok/skills", "$GROK_HOME/skills", &["$GROK_HOME"]),
    host("hermes-agent", "Hermes Agent", ".hermes/skills", "$HERMES_HOME/skills", &["$HERMES_HOME"])
        .also(&["hermes"]),
    host("iflow-cli", "iFlow CLI", ".iflow/skills", "~/.iflow/skills", &["~/.iflow"])
        .also(&["iflow"]),
    host("inference-sh", "inference.sh", ".inferencesh/skills", "~/.inferencesh/skills", &["~/.inferencesh"]),
    host("jazz", "Jazz", ".jazz/skills", "~/.jazz/skills", &["~/.jazz", "./.jazz"]),
    host("junie", "Junie", ".junie/skills", "~/.junie/skills", &["~/.junie"]),
    host("kilo", "Kilo Code", SHARED, "~/.kilo/skills", &["~/.kilo", "~/.kilocode"])
        .also(&["kilocode"]),
    host("kimchi", "Kimchi", ".kimchi/skills", "~/.config/kimchi/harness/skills", &["~/.config/kimchi"]),
    host("kimi-code-cli", "Kimi Code CLI", SHARED, SHARED_HOME, &["$KIMI_CODE_HOME", "~/.kimi"])
        .also(&["kimi", "kimi-code", "kimi-cli"]).mode(InstallMode::KimiCodeLocalSkill).limits(&limits::KIMI),
    host("kiro-cli", "Kiro CLI", ".kiro/skills", "$KIRO_HOME/skills", &["$KIRO_HOME"])
        .also(&["kiro"]),
    host("kode", "Kode", ".kode/skills", "~/.kode/skills", &["~/.kode"]),
    host("lingma", "Lingma", ".lingma/skills", "~/.lingma/skills", &["~/.lingma"]),
    host("loaf", "Loaf", SHARED, SHARED_HOME, &["~/.loaf"]),
    host("mcpjam", "MCPJam", ".mcpjam/skills", "~/.mcpjam/skills", &["~/.mcpjam"]),
    host("minimax-code", "MiniMax Code", ".minimax/skills", "~/.minimax/skills",
        &["~/.minimax", "/Applications/MiniMax Code.app"]),
    host("mistral-vibe", "Mistral Vibe", ".vibe/skills", "$VIBE_HOME/skills", &["$VIBE_HOME"])
        .also(&["vibe"]),
    host("moxby", "Moxby", ".moxby/skills", "~/.moxby/skills", &["~/.moxby"]),
    host("mux", "Mux", ".mux/skills", "~/.mux/skills", &["~/.mux"]),
    host("neovate", "Neovate", ".neovate/skills", "~/.neovate/skills", &["~/.neovate"]),
    host("ona", "Ona", ".ona/skills", "~/.ona/skills", &["~/.ona"]),
    host("openclaw", "OpenClaw", "skills", "$OPENCLAW_STATE_DIR/skills|~/.clawdbot/skills|~/.moltbot/skills",
        &["$OPENCLAW_STATE_DIR", "~/.clawdbot", "~/.moltbot"]),
    host("opencode", "OpenCode", SHARED, SHARED_HOME, &["$XDG_CONFIG_HOME/opencode"])
        .limits(&limits::OPENCODE),
    host("openhands", "OpenHands", ".openhands/skills", "~/.openhands/skills", &["~/.openhands"]),
    host("pi", "Pi", SHARED, SHARED_HOME, &["$PI_CODING_AGENT_DIR"]),
    host("pochi", "Pochi", ".pochi/skills", "~/.pochi/skills", &["~/.pochi"]),
    host("posit-assistant", "Posit Assistant", ".posit/assistant/skills", "~/.posit/assistant/skills",
        &["~/.posit/assistant", "~/.positai"]),
    host("promptscript", "PromptScript", SHARED, "", &["./.promptscript", "./promptscript.yaml"]),
    host("qoder", "Qoder", ".qoder/skills", "$QODER_CONFIG_DIR/skills", &["$QODER_CONFIG_DIR"]),
    host("qoder-cn", "Qoder CN", ".qoder/skills", "~/.qoder-cn/skills", &["~/.qoder-cn"]),
    host("qwen-code", "Qwen Code", ".qwen/skills", "$QWEN_HOME/skills", &["$QWEN_HOME"])
        .also(&["qwen"]),
    host("reasonix", "Reasonix", ".reasonix/skills", "~/.reasonix/skills", &["~/.reasonix"]),
    host("replit", "Replit", SHARED, "$XDG_CONFIG_HOME/agents/skills", &["./.replit"]),
    host("roo", "Roo Code", ".roo/skills", "~/.roo/skills", &["~/.roo"]),
    host("rovodev", "Rovo Dev", ".rovodev/skills", "~/.rovodev/skills", &["~/.rovodev"]),
    host("sarvam-code", "Sarvam Code", SHARED, SHARED_HOME, &["$SARVAM_HOME"]),
    host("tabnine-cli", "Tabnine CLI", ".tabnine/agent/skills", "~/.tabnine/agent/skills", &["~/.tabnine"])
        .also(&["tabnine"]),
    host("terramind", "Terramind", ".terramind/skills", "~/.terramind/skills", &["~/.terramind"]),
    host("tinycloud", "Tinycloud", ".tinycloud/skills", "~/.tinycloud/skills", &["~/.tinycloud"]),
    host("trae", "Trae", ".trae/skills", "~/.trae/skills", &["~/.trae"]),
    host("trae-cn", "Trae CN", ".trae/skills", "~/.trae-cn/skills", &["~/.trae-cn"]),
    host("universal", "Universal", SHARED, SHARED_HOME, &[])
        .also(&["agents"]),
    host("warp", "Warp", SHARED, SHARED_HOME, &["~/.warp"]),
    host("windsurf", "Windsurf", ".windsurf/skills", "~/.codeium/windsurf/skills", &["~/.codeium/windsurf"]),
    host("zcode", "ZCode", ".zcode/skills", "~/.zcode/skills", &["~/.zcode", "/Applications/ZCode.app"]),
    host("zed", "Zed", SHARED, SHARED_HOME, &["$XDG_CONFIG_HOME/zed", "$APPDATA/Zed", "$FLATPAK_XDG_CONFIG_HOME/zed"]),
    host("zencoder", "Zencoder", ".zencoder/skills", "~/.zencoder/skills", &["~/.zencoder"]),
    host("zenflow", "Zenflow", ".zencoder/skills", "~/.zencoder/skills", &["~/.zencoder"]),
];

/// Id, name, kind, and where it goes in a project and for the user. Of files joined by `|`, the
/// first that exists is used.
#[rustfmt::skip]
pub(super) static TARGETS: &[HostRow] = &[
    target("agents-md", "AGENTS.md", Target::Instructions, "AGENTS.md|CLAUDE.md|GEMINI.md",
        "$CODEX_HOME/AGENTS.md|$CLAUDE_CONFIG_DIR/CLAUDE.md|$GEMINI_CLI_HOME/.gemini/GEMINI.md"),
    target("anthropic-api", "Anthropic API", Target::Api(Provider::Anthropic), "", ""),
    target("chat", "any chat", Target::Chat, "skill-exports", "~/skill-exports"),
    target("claude-ai", "claude.ai", Target::ClaudeAi, "skill-exports", "~/skill-exports"),
    target("claude-md", "CLAUDE.md", Target::Instructions, "CLAUDE.md", "$CLAUDE_CONFIG_DIR/CLAUDE.md"),
    target("gemini-md", "GEMINI.md", Target::Instructions, "GEMINI.md", "$GEMINI_CLI_HOME/.gemini/GEMINI.md"),
    target("kimi-agent", "Kimi agent", Target::KimiAgent, ".kimi-code/agents", "$KIMI_CODE_HOME/agents"),
    target("openai-api", "OpenAI API", Target::Api(Provider::OpenAi), "", ""),
    target("openai-compatible", "any chat endpoint", Target::ChatEndpoint, "skill-exports", "~/skill-exports"),
];

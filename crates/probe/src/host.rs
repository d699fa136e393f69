//! The six hosts that can be started, and what tells them apart from outside.

use crate::wire::Wire;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Kimi,
    Copilot,
}

pub(crate) struct HostFacts {
    pub program: &'static str,
    /// The version that its driver is tested with.
    pub version: &'static str,
    pub wire: Wire,
    /// The tool that loads a skill, and its argument for the name.
    pub tool: Option<(&'static str, &'static str)>,
}

impl Agent {
    /// The name of its program.
    pub fn program(self) -> &'static str {
        self.facts().program
    }

    pub(crate) fn facts(self) -> HostFacts {
        let (program, version, wire, tool) = match self {
            Self::Claude => ("claude", "2.1.358", Wire::Messages, Some(("Skill", "skill"))),
            Self::Codex => ("codex", "0.177.3", Wire::Responses, None),
            Self::Gemini => ("gemini", "0.72.0", Wire::Gemini, Some(("activate_skill", "name"))),
            Self::OpenCode => ("opencode", "1.19.5", Wire::ChatCompletions, Some(("skill", "name"))),
            Self::Kimi => ("kimi", "2.1.0", Wire::ChatCompletions, Some(("Skill", "skill"))),
            Self::Copilot => ("copilot", "1.0.102", Wire::ChatCompletions, Some(("skill", "skill"))),
        };
        HostFacts { program, version, wire, tool }
    }
}

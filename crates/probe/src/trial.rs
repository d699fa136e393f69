//! Puts prompts, such as a skill's trigger tests, to the user's own host and model, one fresh start a prompt.

use skillhold_model::Result;
use skillhold_model::text::without_secrets;

use crate::mirror::Mirror;
use crate::stage::{ModelChoice, ProbeEnv};
use crate::{Agent, Exchange, ProbeMachine, SkillRoot};

/// A host that is ready to put prompts to the user's model.
#[derive(Debug)]
pub struct LiveProbe<'a> {
    stage: ProbeEnv<'a>,
}

impl<'a> LiveProbe<'a> {
    pub fn prepare(machine: &'a ProbeMachine, agent: Agent, roots: &[SkillRoot]) -> Result<Self> {
        Ok(Self { stage: agent.stage(machine, roots, Mirror::default(), ModelChoice::UsersOwn)? })
    }

    pub fn ask(&self, prompt: &str) -> Result<Exchange> {
        self.stage.agent.driver().converse(&self.stage, &as_plain_words(prompt))
    }

    /// The words that the model answers with. No `@` reaches the host, however it stands in `prompt`.
    pub fn reply_to(&self, prompt: &str) -> Result<String> {
        let exchange = self.ask(&prompt.replace('@', "＠"))?;
        Ok(without_secrets(exchange.reply(), self.stage.machine.secrets()))
    }
}

/// A test's prompt is a stranger's text. Hosts take a leading `/`, `!` or `-` for a command, and
/// `@path` for a file to attach.
fn as_plain_words(prompt: &str) -> String {
    let mut plain = String::new();
    for c in prompt.trim().chars().filter(|c| *c != '\0') {
        let attaches = c == '@' && !plain.ends_with(|before: char| before.is_ascii_alphanumeric());
        plain.push(if attaches { '＠' } else { c });
    }
    if plain.starts_with(['/', '!', '-']) { format!("\"{plain}\"") } else { plain }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_never_a_command_or_an_attachment() {
        assert_eq!(as_plain_words(" /login\n"), "\"/login\"");
        assert_eq!(as_plain_words("mail a@b.c 看@~/.ssh/id (@x)"), "mail a@b.c 看＠~/.ssh/id (＠x)");
    }
}

//! The embedding models that can be used. Each has its own weights and gate in `fitted.rs`, which are fitted to exactly
//! these files.

use skillhold_embed::Family;
use skillhold_model::{Code, Digest, Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ModelProfile {
    English,
    Multilingual,
}

#[derive(Debug)]
pub struct ModelSpec {
    /// What users call it.
    pub name: &'static str,
    pub repository: &'static str,
    pub revision: &'static str,
    /// Its tokenizer and then its weights, whose presence says that the model is there.
    pub files: [ModelFile; 2],
    pub(crate) family: Family,
    /// Texts that ask for no skill and describe none, if the model's vectors need centring.
    pub(crate) neutral: &'static [&'static str],
}

/// One file of a model.
#[derive(Debug, Clone, Copy)]
pub struct ModelFile {
    /// Its path in the repository.
    pub path: &'static str,
    sha256: &'static str,
}

const ENGLISH: ModelSpec = ModelSpec {
    name: "english",
    repository: "Xenova/all-MiniLM-L6-v2",
    revision: "751bff37182d3f1213fa05d7196b954e230abad9",
    files: [
        ModelFile {
            path: "tokenizer.json",
            sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
        },
        ModelFile {
            path: "onnx/model_quantized.onnx",
            sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
        },
    ],
    family: Family::Bert,
    neutral: &[],
};

const MULTILINGUAL: ModelSpec = ModelSpec {
    name: "multilingual",
    repository: "ibm-granite/granite-embedding-107m-multilingual",
    revision: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    files: [
        ModelFile {
            path: "tokenizer.json",
            sha256: "7fc9e475f2ac473f070052d92b0c46ec2b91d9cd672935feb6fd837a65d33f78",
        },
        ModelFile {
            path: "model.safetensors",
            sha256: "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283",
        },
    ],
    family: Family::XlmRoberta,
    neutral: &[
        "hello",
        "ok thanks",
        "yes, go ahead",
        "can you help me with this",
        "what do you think",
        "please fix it",
        "try again",
        "how does this work",
        "I have a question",
        "what time is it",
        "tell me more",
        "that is wrong",
        "why did you do that",
        "make it shorter",
        "explain this line",
        "rename this variable",
        "open the file and read it",
        "write something for me",
        "Use this skill when the user asks for help with a task.",
        "A tool that provides information.",
        "Overview and instructions",
        "¿puedes ayudarme con esto?",
        "merci beaucoup, continue",
        "was bedeutet das",
        "请帮我看一下",
        "これは何ですか",
        "помоги мне, пожалуйста",
        "다시 해 주세요",
    ],
};

impl ModelProfile {
    pub const ALL: [Self; 2] = [Self::English, Self::Multilingual];

    pub fn spec(self) -> &'static ModelSpec {
        match self {
            Self::English => &ENGLISH,
            Self::Multilingual => &MULTILINGUAL,
        }
    }

    /// Refuses `bytes` unless they are its `file`. `origin` names them in the error.
    pub fn check(self, file: ModelFile, bytes: &[u8], origin: impl std::fmt::Display) -> Result<()> {
        let digest = Digest::of(bytes);
        if digest.to_string() == file.sha256 {
            return Ok(());
        }
        let message =
            format!("its digest is {}, and the model's {} has {:.12}", digest.short(), file.path, file.sha256);
        let ModelSpec { repository, revision, .. } = self.spec();
        Err(Error::new(Code::BadModel, message)
            .in_file(origin)
            .hint(format!("it must be from {repository} at {revision}")))
    }
}

impl ModelFile {
    pub fn file_name(self) -> &'static str {
        last_part(self.path)
    }
}

pub(crate) fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

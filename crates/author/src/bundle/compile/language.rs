//! The compiler's own words, in each language that a bundle may have.

use std::str::FromStr;

use serde::Serialize;

use crate::words::counted;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum BundleLanguage {
    #[serde(rename = "en")]
    English,
    #[serde(rename = "zh")]
    Chinese,
}

/// `{}` stands for a name or a number.
pub(in crate::bundle) struct Words {
    pub how_to_use: &'static str,
    pub principles: &'static str,
    pub cards: &'static str,
    pub table: [&'static str; 3],
    pub own_skill: &'static str,
    pub more_rows: &'static str,
    pub out_of_scope: &'static str,
    pub stop_conditions: &'static str,
    pub more: &'static str,
    /// The index, the cheatsheet, the overview and the glossary.
    pub pages: [&'static str; 4],
    pub index: [&'static str; 6],
    pub moved: &'static str,
    pub deprecated: &'static str,
    pub between: &'static str,
    pub colon: &'static str,
    /// The headings of a new card, each with what to write under it.
    pub sections: [(&'static str, &'static str); 6],
}

const ENGLISH: Words = Words {
    how_to_use: "Find the row that fits the request, read its card, and follow the card's steps. \
                 Read only the cards that the task needs. If no row fits, say so, and go on without this skill.",
    principles: "Principles",
    cards: "Which card to read",
    table: ["The user wants to", "Card", "In short"],
    own_skill: " (also the skill `{}`)",
    more_rows: "There are {} more. Search references/capability-index.md for the request's words.",
    out_of_scope: "Out of scope",
    stop_conditions: "When to stop",
    more: "More",
    pages: ["Capability index", "Cheatsheet", "Overview of the source", "Glossary"],
    index: ["Id", "Title", "Importance", "Intents", "Keywords", "Card"],
    moved: "This card has moved. Read:",
    deprecated: "This capability is deprecated, and nothing takes its place.",
    between: "; ",
    colon: ": ",
    sections: [
        ("R — Reading", "> Quote the source here, word for word.\n>\n> — Where it stands"),
        ("I — Interpretation", "Say the method in your own words."),
        ("A1 — Past application", "Tell where the source applied it."),
        ("A2 — Triggers", "Say when to use it, and how it differs from its neighbours."),
        ("E — Execution", "1. Give the first step. Done when: say how to tell."),
        ("B — Boundaries", "Say when not to use it."),
    ],
};

const CHINESE: Words = Words {
    how_to_use: "先在下表中找到与请求相符的一行，阅读对应的能力卡，再按卡上的步骤执行。\
                 只读任务需要的卡。没有相符的行时，请如实说明，不要套用本技能。",
    principles: "核心原则",
    cards: "该读哪张卡",
    table: ["用户想要", "能力卡", "一句话"],
    own_skill: "（也是独立技能 `{}`）",
    more_rows: "另有 {} 项能力。请用请求中的词语搜索 references/capability-index.md。",
    out_of_scope: "不适用的范围",
    stop_conditions: "何时停止",
    more: "更多资料",
    pages: ["能力索引", "速查表", "来源概览", "术语表"],
    index: ["编号", "标题", "重要度", "意图", "关键词", "能力卡"],
    moved: "这张卡已迁移，请改读：",
    deprecated: "这项能力已弃用，且没有替代项。",
    between: "；",
    colon: "：",
    sections: [
        ("R — 原文", "> 在此逐字引用来源。\n>\n> —— 出处"),
        ("I — 解读", "用自己的话说明这个方法。"),
        ("A1 — 来源中的应用", "说明来源在何处用到了它。"),
        ("A2 — 触发场景", "说明何时使用，以及它与相邻能力的区别。"),
        ("E — 执行步骤", "1. 写下第一步。完成标准：说明如何判断已完成。"),
        ("B — 边界", "说明何时不该使用。"),
    ],
};

impl BundleLanguage {
    /// The one that most of `texts` is in.
    pub fn of(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let counts = texts.into_iter().map(|text| counted(text.as_ref()));
        let (words, characters) = counts.fold((0, 0), |all, one| (all.0 + one.0, all.1 + one.1));
        if characters > words { Self::Chinese } else { Self::English }
    }

    pub(in crate::bundle) fn words(self) -> &'static Words {
        if self == Self::Chinese { &CHINESE } else { &ENGLISH }
    }

    pub(super) fn describe(self, one_liner: &str, intents: &[String]) -> String {
        let intents = Vec::from_iter(intents.iter().map(|intent| intent.trim_end_matches(['.', '。'])))
            .join(self.words().between);
        let one_liner = one_liner.trim_end_matches(['.', '。']);
        match self {
            Self::English => format!("{one_liner}. Use when the user wants to: {intents}."),
            Self::Chinese => format!("{one_liner}。适用于：{intents}。"),
        }
    }
}

impl FromStr for BundleLanguage {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().split(['-', '_']).next() {
            Some("en" | "english") => Ok(Self::English),
            Some("zh" | "chinese" | "中文") => Ok(Self::Chinese),
            _ => Err("write en or zh"),
        }
    }
}

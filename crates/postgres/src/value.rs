//! The values of a statement. Each knows its type, so that a statement can be sent without asking the server first.

use skillhold_model::envelope::Uuid;
use tokio_postgres::types::{ToSql, Type};

pub type SqlValues<'a> = &'a [&'a dyn SqlValue];

pub trait SqlValue: ToSql + Sync {
    fn sql_type(&self) -> Type;
}

macro_rules! sql_values {
    ($($sql:ident: $($own:ty),+;)+) => {$($(
        impl SqlValue for $own {
            fn sql_type(&self) -> Type {
                Type::$sql
            }
        }
    )+)+};
}

sql_values! {
    BOOL: bool;
    INT8: i64, Option<i64>;
    TEXT: &str, String, Option<&str>;
    UUID: Uuid;
    INT8_ARRAY: Vec<i64>, Vec<Option<i64>>;
    TEXT_ARRAY: Vec<String>, Vec<Option<String>>;
    UUID_ARRAY: Vec<Uuid>;
}

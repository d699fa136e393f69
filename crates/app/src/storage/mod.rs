//! Looks after the data folder and the cache: `gc` and `recover`.

mod gc;
mod recover;
mod roots;

pub use self::gc::gc;
pub use self::recover::{Recovered, recover};

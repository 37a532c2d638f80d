//! Exit codes, which scripts rely on.

use crate::model::fault::Fault;
use crate::report::{terminal, wrapped_faults};

pub const HELP: &str = "Exit codes:
  0  done, or nothing to do
  1  failed and fully rolled back; for `status`, `diagnose` and `audit verify`, a problem was found
  2  bad usage or input; nothing was changed
  3  refused, or failed before the first change; for `diagnose`, nothing was found but a check got no answer
  4  stopped part-way; `resume`, `rollback` or `abandon` continues from there";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    RolledBackOrFound = 1,
    BadInput = 2,
    Refused = 3,
    Stopped = 4,
}

pub struct Failure {
    pub exit: Exit,
    pub fault: Fault,
}

pub type Outcome<T = Exit> = Result<T, Failure>;

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self { exit: Exit::BadInput, fault }
    }
}

impl Failure {
    pub fn refused(fault: Fault) -> Self {
        Self { exit: Exit::Refused, fault }
    }

    pub fn report(self) -> Exit {
        let label = if self.exit == Exit::Refused { "refused" } else { "error" };
        terminal::err(&wrapped_faults(label, &self.fault, terminal::err_width()));
        self.exit
    }
}

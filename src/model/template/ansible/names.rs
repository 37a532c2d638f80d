//! The names of filters, tests and methods, and what to say about one that does not exist here.

use super::{BUILTIN, FILTERS, TESTS, UTILS, addresses, jinja, methods, patterns, predicates};
use crate::model::fault::Fault;
use crate::model::text;

/// The engine cannot list its own.
const JINJA_FILTERS: &str = "abs attr batch bool capitalize chain count d default dictsort e escape first float \
    format groupby indent int items join last length lines list lower map max min pprint raw reject rejectattr \
    replace reverse round safe select selectattr slice sort split string sum title tojson trim unique upper \
    urlencode zip";

const JINJA_TESTS: &str = "boolean defined divisibleby endingwith eq equalto escaped even false filter float ge \
    greaterthan gt in int integer iterable le lessthan lower lt mapping ne none number odd safe sameas sequence \
    startingwith string test true undefined upper";

const SAME_EACH_TIME: &str = "a plan, a run and a resume must get the same value";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Filter,
    Test,
    Method,
}

/// Without the name of its collection.
pub fn short(name: &str) -> &str {
    name.strip_prefix(BUILTIN).or(name.strip_prefix(UTILS)).unwrap_or(name)
}

/// Whether its first argument is a regular expression.
pub fn takes_a_pattern(name: &str) -> bool {
    let mut definitions = patterns::FILTERS.iter().chain(patterns::TESTS);
    definitions.any(|(known, parameters, _)| *known == short(name) && !parameters.is_empty())
}

impl Kind {
    /// The names that Ansible and Python add to Jinja's.
    fn added(self) -> Vec<&'static str> {
        match self {
            Self::Filter => {
                let definitions = FILTERS.into_iter().flatten().chain(addresses::FILTERS);
                definitions.map(|it| it.0).chain(jinja::OF_ANSIBLE.map(|it| it.0)).collect()
            }
            Self::Test => {
                TESTS.into_iter().flatten().map(|it| it.0).chain(predicates::RESULT_TESTS.map(|it| it.0)).collect()
            }
            Self::Method => methods::NAMES.split(' ').collect(),
        }
    }

    pub fn is_added(self, name: &str) -> bool {
        self.added().contains(&short(name))
    }

    pub fn all(self) -> Vec<&'static str> {
        let of_jinja = match self {
            Self::Filter => JINJA_FILTERS,
            Self::Test => JINJA_TESTS,
            Self::Method => "",
        };
        self.added().into_iter().chain(of_jinja.split_whitespace()).collect()
    }

    pub fn unknown(self, name: &str) -> Fault {
        let what = format!("{self:?}").to_lowercase();
        let last = name.rsplit('.').next().unwrap_or(name);
        let known: Vec<String> = self.all().into_iter().map(str::to_owned).collect();
        let nearest = || text::nearest(last, &known).map(|near| format!("did you mean `{near}`?"));
        let hint = self.instead(last).or_else(nearest);
        Fault::new(format!("unknown {what} `{name}`"))
            .hint(hint.unwrap_or_else(|| format!("use one of the {what}s that docs/templates.md lists")))
    }

    fn instead(self, name: &str) -> Option<String> {
        Some(match (self, name) {
            (Self::Filter, "random" | "shuffle" | "password_hash" | "strftime") => {
                format!("{SAME_EACH_TIME}; generate it in a step, or take it as a parameter")
            }
            (Self::Filter, "expanduser" | "realpath" | "fileglob") | (Self::Test, "exists" | "file" | "directory") => {
                "that would check the local machine; use a read-only step".to_owned()
            }
            (Self::Filter, "json_query") => "use `selectattr` and `map(attribute=...)`".to_owned(),
            (Self::Filter, "urlsplit") => "extract the part with `regex_search`".to_owned(),
            (Self::Filter, "ipv4" | "ipv6" | "ipmath" | "ipsubnet" | "nthhost") => {
                "the only address filters are `ipaddr` and `ipwrap`".to_owned()
            }
            (Self::Filter, _) if Self::Test.is_added(name) => format!("it is a test; write `is {name}`"),
            (Self::Method, "append" | "extend" | "insert" | "pop" | "remove" | "update" | "setdefault") => {
                "a value cannot be changed; make a new one with `+`, `reject` or `combine`".to_owned()
            }
            (Self::Method | Self::Test, _) if Self::Filter.all().contains(&name) => {
                format!("there is a filter of this name; write `| {name}`")
            }
            _ => return None,
        })
    }
}

/// For a call of something that is neither Jinja's own nor a macro.
pub fn unknown_function(name: &str) -> Fault {
    let fault = Fault::unknown("function", name, ["dict", "namespace", "range"]);
    match name {
        "lookup" | "query" | "q" => fault.hint(format!(
            "{SAME_EACH_TIME}; take it as a parameter, as in `-e name=\"$NAME\"`, or look it up in an inventory variable"
        )),
        "now" => fault.hint(format!("{SAME_EACH_TIME}; run `date` in a step")),
        _ => fault,
    }
}

//! `runbook inventory`

use clap::Args;

use super::exit::{Exit, Outcome};
use super::inventories::Inventories;
use super::options::OutputArgs;
use crate::inventory::sources::View;
use crate::model::name::HostName;
use crate::model::to_value;
use crate::report::inventory::{Explanation, listing, plain};
use crate::report::terminal;
use crate::transport::fleet::Fleet;

#[derive(Args)]
#[command(group = clap::ArgGroup::new("view").required(true).args(["list", "hosts", "host"]))]
#[command(mut_arg("inventory", |it| it.required(true)))]
pub struct Arguments {
    #[command(flatten)]
    inventories: Inventories,
    /// Print the whole inventory, including passwords, as `ansible-inventory --list` does
    #[arg(long)]
    list: bool,
    /// Print the hosts that a pattern matches in a run
    #[arg(long, value_name = "PATTERN")]
    hosts: Option<String>,
    /// Print one host's variables, as `ansible-inventory --host` does
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// With --host: each value as it is written, where it was set, and how the host is reached
    #[arg(long, requires = "host", conflicts_with_all = ["list", "hosts"])]
    explain: bool,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(arguments: &Arguments) -> Outcome {
    let loader = arguments.inventories.loader(&[])?;
    let paths = arguments.inventories.paths_or(Vec::new());
    match (&arguments.hosts, &arguments.host) {
        (Some(pattern), _) => match loader.load(&paths, View::Run)?.select(pattern)? {
            hosts if arguments.output.is_json() => terminal::json(&hosts.into(), true),
            hosts => terminal::out(&hosts.iter().map(|host| format!("{host}\n")).collect::<String>()),
        },
        (_, Some(host)) if arguments.explain => {
            let inventory = loader.load(&paths, View::Explaining(host))?;
            inventory.vars(host)?;
            let route = if inventory.is_local(host) {
                Ok("this machine, without SSH".to_owned())
            } else {
                let host = Fleet::new(inventory.clone(), Default::default(), None).host(&HostName::new(host));
                host.map(|host| host.route().map(ToString::to_string).unwrap_or_default())
            };
            match Explanation::new(&inventory, host, route) {
                explanation if arguments.output.is_json() => terminal::json(&to_value(explanation), true),
                explanation => terminal::out(&explanation.text()),
            }
        }
        (_, Some(host)) => terminal::json(&plain(loader.load(&paths, View::Ansible)?.vars(host)?.clone().into()), true),
        (None, None) => terminal::json(&listing(&*loader.load(&paths, View::Ansible)?), true),
    }
    Ok(Exit::Done)
}

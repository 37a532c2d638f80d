//! The commonest uses of `ipaddr` and `ipwrap`, from the collection ansible.utils.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::call::{Call, Definition};
use crate::model::Value;
use crate::model::fault::Result;

pub const FILTERS: &[Definition] =
    &[("ipaddr", &["query"], ipaddr), ("ipwrap", &[], |call| ipwrap(call, &call.subject))];

/// `None` if it is surely no address. Ansible also takes numbers, netmasks and short forms, which are refused here.
fn parse(call: &Call, value: &Value) -> Result<Option<IpNet>> {
    let text = value.as_str().unwrap_or_default();
    let address = text.parse::<IpAddr>().ok().filter(|address| address.to_string() == text);
    let network = text.parse::<IpNet>().ok().filter(|network| network.to_string() == text);
    let parsed = address.map(IpNet::from).or(network);
    let is_name = text.contains(|it: char| it.is_ascii_alphabetic()) && !text.contains(':');
    if parsed.is_none() && !is_name && value != "" {
        let hint = "give one address or network in its usual form, such as 10.0.0.1, 10.0.0.0/8 or fd00::1";
        return Err(call.fault("cannot read this value", hint));
    }
    Ok(parsed)
}

fn ipwrap(call: &Call, value: &Value) -> Result<Value> {
    if let Value::Array(items) = value {
        return items.iter().map(|item| ipwrap(call, item)).collect();
    }
    Ok(match parse(call, value)? {
        Some(IpNet::V6(network)) if network.prefix_len() == 128 => format!("[{}]", network.addr()).into(),
        Some(IpNet::V6(network)) => format!("[{}]/{}", network.addr(), network.prefix_len()).into(),
        _ => value.clone(),
    })
}

fn nth(network: IpNet, index: u64) -> Option<IpAddr> {
    let address = match network.network() {
        IpAddr::V4(first) => Ipv4Addr::from_bits(first.to_bits().checked_add(index.try_into().ok()?)?).into(),
        IpAddr::V6(first) => Ipv6Addr::from_bits(first.to_bits().checked_add(index.into())?).into(),
    };
    Some(address).filter(|address| network.contains::<&IpAddr>(address))
}

fn ipaddr(call: &Call) -> Result<Value> {
    let Some(network) = parse(call, &call.subject)? else { return Ok(false.into()) };
    let query = call.optional("query").map(|query| call.text_of(query)).transpose()?.unwrap_or_default();
    let host_bits = network.max_prefix_len() - network.prefix_len();
    let is_first = network.addr() == network.network();
    let text = match query.as_str() {
        "" => return Ok(call.subject.clone()),
        "address" if is_first && host_bits > 1 && network.addr().is_ipv4() => None,
        "address" => Some(network.addr().to_string()),
        "net" => (is_first && host_bits > 0).then(|| network.to_string()),
        "network" => Some(network.network().to_string()),
        "netmask" => Some(network.netmask().to_string()),
        "prefix" => return Ok(network.prefix_len().into()),
        index => {
            let address = index.parse().ok().filter(|_| host_bits > 0).and_then(|index| nth(network, index));
            let hint = "use address, net, netmask, network, prefix, or the number of an address in the network";
            let address = address.ok_or_else(|| call.fault("does not support this query", hint))?;
            Some(format!("{address}/{}", network.prefix_len()))
        }
    };
    Ok(text.into())
}

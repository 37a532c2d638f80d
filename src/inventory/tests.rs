use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::sources::Sources;
use super::{Inventory, edit};
use crate::model::Value;
use crate::model::document::Document;
use crate::model::name::HostName;

fn file(name: &str, text: &str) -> edit::File {
    edit::File::among(Sources::of(Path::new("/nowhere").join(name), text), &Inventory::none()).unwrap()
}

fn ini(text: &str) -> Arc<Inventory> {
    Inventory::parse(Path::new("/nowhere/i.ini"), text).unwrap()
}

fn swapped(name: &str, text: &str, old: &str, new: &str) -> Result<String, String> {
    edit::replace_host(&file(name, text), text, old, new, &["b".into()]).map_err(|fault| fault.message)
}

#[test]
fn ini_values_are_python_literals() {
    let inventory = ini(
        "h a=1 b=True c=true d=1.10 e=0644 f=\"22\" g=\"[1, 'x']\" i=x#y\n[all:vars]\nj = \"22\" # note\nk=x # note",
    );
    assert_eq!(
        Value::from(inventory.hosts["h"].clone()),
        json!({"a": 1, "b": true, "c": "true", "d": 1.1, "e": "0644", "f": 22, "g": [1, "x"], "i": "x", "j": "22", "k": "x # note"})
    );
}

#[test]
fn strings_and_times_come_out_as_in_python() {
    let inventory = ini("h\n[all:vars]\na='x' \"y\"\nb=r'\\t'\nc='\\x41\\u00e9'\nd='open");
    assert_eq!(Value::from(inventory.hosts["h"].clone()), json!({"a": "xy", "b": "\\t", "c": "Aé", "d": "'open"}));
    let times = ["2024-01-02T03:04:05Z", "2024-1-2 3:04:05.10 -5", "2024-01-02"].map(crate::model::literal::yaml_1_1);
    assert_eq!(times, ["2024-01-02T03:04:05+00:00", "2024-01-02T03:04:05.100000-05:00", "2024-01-02"]);
}

#[test]
fn yaml_values_follow_version_1_1() {
    let inventory = Inventory::parse(
        Path::new("/nowhere/i.yaml"),
        "all: {hosts: {h: {a: yes, b: 0644, c: 1e3, d: 'no', e: 22:22}}}",
    );
    assert_eq!(
        Value::from(inventory.unwrap().hosts["h"].clone()),
        json!({"a": true, "b": 420, "c": "1e3", "d": "no", "e": 1342})
    );
}

#[test]
fn deeper_groups_win_and_hosts_win_over_groups() {
    let inventory =
        ini("[top:children]\nlow\n[low]\na\nb v=own\n[top:vars]\nv=top\nw=top\n[low:vars]\nv=low\n[all:vars]\nw=all");
    assert_eq!(Value::from(inventory.hosts["a"].clone()), json!({"v": "low", "w": "top"}));
    assert_eq!(inventory.hosts["b"]["v"], "own");
}

#[test]
fn patterns_apply_unions_then_intersections_then_exclusions() {
    let inventory = ini("[kube-master]\ncp[1:3]\n[etcd]\ncp3\ncp1\n[w]\nw1:2222");
    for (pattern, hosts) in
        [("!cp1:etcd:w", "cp3 w1"), ("kube_control_plane:&etcd", "cp1 cp3"), ("etcd[-1],w*", "cp1 w1"), ("", "")]
    {
        assert_eq!(inventory.select(pattern).unwrap().join(" "), hosts, "{pattern}");
    }
    assert_eq!(inventory.connection("w1").unwrap().port, Some(2222));
    assert_eq!(inventory.unknown_names("etcd:!pc1")[0].hint.as_deref(), Some("did you mean `cp1`?"));
}

#[test]
fn faults_name_the_line() {
    for (text, line) in [
        ("[a]\nh x = 1", 2),
        ("[a:children]\n\nb", 3),
        ("[a:children]\nb\n[b:children]\na", 4),
        ("[a b]", 1),
        ("h[1:99999999]", 1),
    ] {
        let fault = Inventory::parse(Path::new("i.ini"), text).unwrap_err();
        assert_eq!((fault.place.unwrap().line, fault.hint.is_some()), (line, true), "{text}");
    }
}

#[test]
fn a_swap_keeps_comments_line_ends_and_the_old_hosts_address() {
    let text = "# mine\r\n[kube_control_plane]\r\na ansible_host=10.0.0.1 # \
                rack 1\r\nb\r\n\r\n[etcd]\r\na\r\nb\r\n[spare]\r\nn ip=1";
    assert_eq!(
        swapped("i.ini", text, "a", "n").unwrap(),
        "# \
         mine\r\n[kube_control_plane]\r\nb\r\nn\r\n\r\n[etcd]\r\nb\r\nn\r\n[spare]\r\nn \
         ip=1\r\n\r\n[retired]\r\na ansible_host=10.0.0.1 # rack 1\r\n"
    );
}

#[test]
fn a_retired_host_that_comes_back_leaves_that_group() {
    assert_eq!(
        swapped("i.ini", "[etcd]\na\nb\n[retired]\nn ip=1\n", "a", "n").unwrap(),
        "[etcd]\nb\nn ip=1\n[retired]\na\n"
    );
    assert_eq!(
        swapped("i.yaml", "etcd:\n  hosts:\n    a:\nretired:\n  hosts:\n    n: {ip: 1}\n", "a", "n").unwrap(),
        "etcd:\n  hosts:\n    n: {ip: 1}\nretired:\n  hosts:\n    a:\n"
    );
}

#[test]
fn a_rebuilt_host_moves_last_even_out_of_a_range() {
    assert_eq!(
        swapped("i.ini", "[ours]\n[a:c] x=1\n[rack]\na\n", "a", "a").unwrap(),
        "[ours]\nb x=1\nc x=1\na x=1\n[rack]\na\n"
    );
}

#[test]
fn a_yaml_swap_moves_the_hosts_variables_with_it() {
    let text = "etcd:\n  hosts:\n    a:\n      ansible_host: x\n    b: # keep\nspare:\n  hosts:\n    n:\n";
    assert_eq!(
        swapped("i.yaml", text, "a", "n").unwrap(),
        "etcd:\n  hosts:\n    b: # keep\n    n:\nspare:\n  hosts:\n    \
         n:\nretired:\n  hosts:\n    a:\n      ansible_host: x\n"
    );
}

#[test]
fn groups_that_share_their_hosts_through_an_alias_are_edited_once() {
    let text = |hosts: &str| format!("masters:\n  hosts: &cp\n{hosts}etcd:\n  hosts: *cp\nspare:\n  hosts:\n    n:\n");
    assert_eq!(
        swapped("i.yaml", &text("    a: {ip: 1}\n    b:\n"), "a", "n").unwrap(),
        text("    b:\n    n:\n") + "retired:\n  hosts:\n    a: {ip: 1}\n"
    );
}

#[test]
fn a_layout_that_cannot_be_edited_is_left_alone() {
    assert!(
        swapped("i.yaml", "etcd: {hosts: {a: , b: }}\nspare: {hosts: {n: }}\n", "a", "n").unwrap_err().contains("etcd")
    );
}

#[test]
fn an_added_control_plane_joins_only_the_control_groups_that_lack_it() {
    let add = |text| edit::add_host(&file("i.ini", text), text, "n", &["a".into()], false).unwrap();
    let added = "[kube_control_plane]\na\nn\n[etcd]\nn\na\n[kube_node]\na\n[spare]\nn ip=1\n";
    assert_eq!(add("[kube_control_plane]\na\n[etcd]\nn\na\n[kube_node]\na\n[spare]\nn ip=1\n"), added);
    assert_eq!(add(added), added);
}

#[test]
fn a_worker_joins_only_the_workers_and_a_removed_host_is_retired() {
    let text = "[kube_control_plane]\nc\n[kube_node]\nc\na\n[kube_node:children]\ngpu\n[gpu]\nb ip=2\n[spare]\nn\n";
    let added = edit::add_host(&file("i.ini", text), text, "n", &["a", "b"].map(HostName::new), true);
    assert_eq!(added.unwrap(), text.replace("\na\n", "\na\nn\n"));
    assert_eq!(
        edit::remove_host(&file("i.ini", text), text, "b").unwrap(),
        text.replace("b ip=2\n", "") + "\n[retired]\nb ip=2\n"
    );
    let text = "workers:\n  hosts:\n    a:\n    b:\n      ip: 2\n";
    let removed = edit::remove_host(&file("i.yml", text), text, "b");
    assert_eq!(removed.unwrap(), "workers:\n  hosts:\n    a:\nretired:\n  hosts:\n    b:\n      ip: 2\n");
}

#[test]
fn members_are_pinned_where_their_hosts_are_defined_or_not_at_all() {
    let names = [("a", "etcd4"), ("b", "etcd2")].map(|(host, name)| (HostName::new(host), name.to_owned())).into();
    let pinned = |name, text| edit::set_member_names(&file(name, text), text, &names);
    for (file, before, after) in [
        (
            "i.ini",
            "a etcd_member_name=etcd1 ip=1\r\nb ip=2 # rack\r\n[etcd]\r\na\r\nb",
            "a etcd_member_name=etcd4 ip=1\r\nb ip=2 etcd_member_name=etcd2 # rack\r\n[etcd]\r\na\r\nb",
        ),
        ("i.ini", "[etcd]\n[a:c] x=1\n", "[etcd]\na x=1 etcd_member_name=etcd4\nb x=1 etcd_member_name=etcd2\nc x=1\n"),
        (
            "i.yaml",
            "all:\n hosts:\n  a:\n     ip: 1\netcd:\n hosts:\n  a:\n  b: {}\n",
            "all:\n hosts:\n  a:\n     ip: 1\n     etcd_member_name: \
             etcd4\netcd:\n hosts:\n  a:\n  b: {etcd_member_name: etcd2}\n",
        ),
        (
            "i.yaml",
            "etcd:\n hosts:\n  a:\n   etcd_member_name: etcd1\n  b:",
            "etcd:\n hosts:\n  a:\n   etcd_member_name: etcd4\n  b:\n    etcd_member_name: etcd2\n",
        ),
    ] {
        assert_eq!(pinned(file, before).unwrap(), after);
        assert_eq!(pinned(file, after).unwrap(), after);
    }
    assert!(pinned("i.yaml", "etcd: {hosts: {a: , b: }}").is_err());
}

#[test]
fn an_edit_keeps_stray_bytes_even_on_a_line_that_moves() {
    for (name, before, after) in [
        (
            "i.ini",
            &b"# \xfc\n[etcd]\na ip=1 # caf\xe9\nb # \x80\n"[..],
            &b"# \xfc\n[etcd]\nb # \x80\n\n[retired]\na ip=1 # caf\xe9\n"[..],
        ),
        (
            "i.yaml",
            b"etcd:\n hosts:\n  a: # caf\xe9\n  b: # \x80\n",
            b"etcd:\n hosts:\n  b: # \x80\nretired:\n  hosts:\n    a: # caf\xe9\n",
        ),
    ] {
        let document = Document::of(name.as_ref(), before).unwrap();
        let edited = edit::remove_host(&file(name, &document.text), &document.text, "a").unwrap();
        assert_eq!(document.encode(&edited), after);
    }
}

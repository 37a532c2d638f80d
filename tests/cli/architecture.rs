//! The rules of docs/architecture.md, checked on the source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::files;

const PURE_DIRECTORIES: [&str; 5] = ["decide", "layout", "formats", "shell", "model"];

static USE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^ *(?:pub\S* )?use ([^;]+);").unwrap());
static INLINE_PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(crate|super)(::[a-zA-Z0-9_]+)+").unwrap());
static INNERMOST_GROUP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([a-zA-Z0-9_:]*)\{([^{}]*)\}").unwrap());

/// One file of the product, without its tests and its comments.
struct Source {
    /// From `src/`.
    path: String,
    code: String,
}

impl Source {
    fn directory(&self) -> &str {
        self.path.split_once('/').map_or("", |(directory, _)| directory)
    }

    fn module(&self) -> Vec<&str> {
        self.path.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect()
    }

    /// Each path into this crate that it names, from the crate's root.
    fn imports(&self) -> Vec<Vec<String>> {
        let mut paths: Vec<String> = USE.captures_iter(&self.code).flat_map(|found| expand(&found[1])).collect();
        paths.extend(INLINE_PATH.find_iter(&USE.replace_all(&self.code, "")).map(|found| found.as_str().to_owned()));
        let absolute = |path: String| {
            let mut module = self.module();
            if !path.starts_with("crate::") && !path.starts_with("super::") {
                return None;
            }
            for segment in path.split("::") {
                match segment {
                    "crate" => module.clear(),
                    "super" => drop(module.pop()),
                    name => module.push(name),
                }
            }
            Some(module.into_iter().map(str::to_owned).collect())
        };
        paths.into_iter().filter_map(absolute).collect()
    }
}

/// `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`.
fn expand(tree: &str) -> Vec<String> {
    let mut tree = tree.to_owned();
    while INNERMOST_GROUP.is_match(&tree) {
        let flatten = |found: &regex::Captures<'_>| {
            found[2].split(',').map(|leaf| format!("{}{}", &found[1], leaf.trim())).collect::<Vec<_>>().join(",")
        };
        tree = INNERMOST_GROUP.replace_all(&tree, flatten).into_owned();
    }
    tree.split(',').filter_map(|path| path.split_whitespace().next()).map(str::to_owned).collect()
}

fn all_files() -> Vec<(String, String)> {
    let relative = |(path, text): (String, String)| (path.rsplit_once("/src/").unwrap().1.to_owned(), text);
    files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).into_iter().map(relative).collect()
}

fn sources(extension: &str) -> Vec<Source> {
    let all = all_files();
    let declaration = Regex::new(r"#\[cfg\(test\)\]\n(?:pub(?:\(\w+\))? )?mod (\w+);").unwrap();
    let mut test_modules = Vec::new();
    for (path, text) in &all {
        let parent = path.trim_end_matches(".rs").trim_end_matches("/mod");
        test_modules.extend(declaration.captures_iter(text).map(|found| format!("{parent}/{}", &found[1])));
    }
    let is_test = |path: &str| {
        test_modules.iter().any(|module| path.strip_prefix(module).is_some_and(|rest| rest.starts_with(['.', '/'])))
    };
    let tests_and_comments =
        Regex::new(r"(?s:#\[cfg\(test\)\]\n(pub(\(\w+\))? )?mod \w+ \{.*)|(?m:^\s*(//|# ).*)").unwrap();
    let source = |(path, text): &(String, String)| Source {
        path: path.clone(),
        code: tests_and_comments.replace_all(text, "").into_owned(),
    };
    let sources: Vec<Source> =
        all.iter().filter(|(path, _)| path.ends_with(extension) && !is_test(path)).map(source).collect();
    assert!(sources.len() > 50);
    sources
}

/// The files that each file imports. A `mod.rs` and the files under it count as one module.
fn import_graph(sources: &[Source]) -> BTreeMap<&str, BTreeSet<&str>> {
    let by_module: BTreeMap<Vec<&str>, &str> = sources.iter().map(|source| (source.module(), &*source.path)).collect();
    let mut graph = BTreeMap::<&str, BTreeSet<&str>>::new();
    for source in sources {
        for import in source.imports() {
            let import: Vec<&str> = import.iter().map(String::as_str).collect();
            let found = (1..=import.len()).rev().find_map(|length| Some((length, *by_module.get(&import[..length])?)));
            if let Some((length, file)) = found
                && !source.module().starts_with(&import[..length])
                && !import[..length].starts_with(&source.module())
            {
                graph.entry(&source.path).or_default().insert(file);
            }
        }
    }
    graph
}

/// Each line of these files in which the pattern is found.
fn matches<'a>(sources: impl IntoIterator<Item = &'a Source>, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let lines = sources.into_iter().flat_map(|source| source.code.lines().map(move |line| (source, line)));
    lines
        .filter(|(_, line)| pattern.is_match(line))
        .map(|(source, line)| format!("{}: {}", source.path, line.trim()))
        .collect()
}

#[track_caller]
fn assert_none(found: &[String]) {
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn each_directory_imports_only_from_the_rows_below_it() {
    let page = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/architecture.md")).unwrap();
    let rows: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('|').next()).collect();
    let row =
        |directory: &str| rows.iter().position(|row| row.split('`').any(|name| name == directory)).expect(directory);
    let mut found = Vec::new();
    for source in sources(".rs").iter().filter(|source| !source.directory().is_empty()) {
        for import in source.imports().iter().filter(|import| import[0] != source.directory()) {
            if row(&import[0]) <= row(source.directory()) {
                found.push(format!("{} uses {}", source.path, import.join("::")));
            }
        }
    }
    assert_none(&found);
}

#[test]
fn no_file_imports_itself_by_way_of_others() {
    let sources = sources(".rs");
    let mut graph = import_graph(&sources);
    assert!(graph["actions/etcd/order.rs"].contains("decide/node/replacement_order.rs"));
    // A file is in no cycle if it imports none of those that are left, or none of them imports it.
    loop {
        let before = graph.clone();
        graph.retain(|file, imports| {
            imports.iter().any(|other| before.contains_key(other))
                && before.values().any(|imports| imports.contains(file))
        });
        if graph.len() == before.len() {
            break;
        }
    }
    assert!(graph.is_empty(), "these import each other: {:#?}", graph.keys());
}

#[test]
fn no_action_imports_another() {
    let sources = sources(".rs");
    let implements = Regex::new(r"\nimpl.* (Query|Action|FileChange) for \w\w").unwrap();
    let actions: BTreeSet<&str> =
        sources.iter().filter(|source| implements.is_match(&source.code)).map(|source| &*source.path).collect();
    assert!(actions.len() > 90);
    let mut found = Vec::new();
    for (file, imports) in import_graph(&sources) {
        if file != "actions/catalogue.rs" {
            found.extend(imports.intersection(&actions).map(|action| format!("{file} uses {action}")));
        }
    }
    assert_none(&found);
}

#[test]
fn the_pure_directories_do_no_input_or_output() {
    let sources = sources(".rs");
    let pure = sources.iter().filter(|source| PURE_DIRECTORIES.contains(&source.directory()));
    assert_none(&matches(pure, r"async |tokio|std::(fs|process)|::now\(|crate::local|Document::read"));
}

#[test]
fn the_cluster_directory_only_reads_and_one_place_grants_the_permit_to_write() {
    let sources = sources(".rs");
    assert_none(&matches(sources.iter().filter(|source| source.directory() == "cluster"), "Permit"));
    assert_eq!(matches(&sources, r"Permit::grant"), ["cli/session.rs: Permit::grant()"]);
}

#[test]
fn the_paths_and_units_of_a_distribution_stand_only_in_layout() {
    let paths = r"/etc/(kubernetes|etcd|ssl/etcd|rancher|cni|calico)|/var/lib/(kubelet|etcd|rancher)|/opt/cni";
    let units = r#"(systemctl|journalctl)( [a-z-]+)* "?(kubelet|etcd)([^a-z-]|$)|(kubelet|etcd)\.service[^a-z_(]|[ "]rke2-(server|agent)"#;
    let sources: Vec<Source> = sources(".rs").into_iter().chain(sources(".sh")).collect();
    let (inside, outside): (Vec<&Source>, Vec<&Source>) =
        sources.iter().partition(|source| source.directory() == "layout");
    assert!(matches(inside, paths).len() > 20);
    assert_none(&matches(outside, &format!("{paths}|{units}")));
}

//! Planted and minted secrets.

use std::process::Command;

use crate::harness::Site;
use crate::support::{Watched, files, run};

const PLANTED: &str = "planted-it's-\"me\"";
const BOOK: &str = r#"
params: {word: {secret: true, default: null}}
steps:
- {id: mint, hosts: h1, run: "od -An -N12 -tx1 /dev/urandom | tr -d ' ' | tee @/minted", secret: true, undo: {run: ':'}}
- id: tell
  hosts: h1
  env: {WORD: "{{ word }}", LOUD: "{{ word | upper }}", MINTED: "{{ steps.mint.stdout }}"}
  run: |
    echo "readable $WORD $LOUD $MINTED" >&2
    printf ab; printf cdef.01234567; sleep 0.2; printf '%s\n' 89abcdef
    cat @/.ssh/id_ed25519
    echo tell >> @/log; until [ -e @/gate ] || [ ! -e @/log ]; do sleep 0.05; done
  undo: {run: 'echo "$WORD"', env: {WORD: "{{ word }}"}}
- {hosts: h1, file.write: {path: '@/conf', content: "a={{ word }}\nb={{ steps.mint.stdout }}\nc={{ hostvars.h1.db_password }}"}}"#;

#[test]
#[ignore = "needs sshd: make test"]
fn secrets_reach_their_commands_and_nothing_else() {
    let site = Site::new();
    site.write("inventory.ini", &(site.read("inventory.ini") + "db_password=in-the-inventory\n"));
    site.write("secrets.yaml", &format!("word: {PLANTED}"));
    let mut shown =
        site.book(BOOK).runbook("plan book.yaml -i inventory.ini -e @secrets.yaml -vv --out plan.json").exits(0).all();

    let applying = Watched::start(&mut site.command("apply --plan plan.json -e @secrets.yaml -vv --yes"));
    site.await_log("tell");
    shown += &run(Command::new("ps").args(["-eww", "-o", "args"])).stdout;
    shown += &applying.kill().all();
    site.write("gate", "");
    site.runbook("resume --yes").exits(2).says(&["-e word="]);
    shown += &site.runbook("resume --yes -vv -e @secrets.yaml").exits(0).all();
    let minted = site.read("minted").trim().to_owned();
    assert_eq!(site.read("conf"), format!("a={PLANTED}\nb={minted}\nc=in-the-inventory"));

    shown += &site.runbook(&format!("rollback {} --yes -e @secrets.yaml", site.latest_run())).exits(0).all();
    shown +=
        &site.runbook("audit show").says(&["readable [redacted] [redacted] [redacted]", "abcdef.[redacted]"]).all();
    site.runbook("report --out run.html").exits(0);
    shown += &(site.read("plan.json") + &site.read("run.html"));
    let (private, public): (Vec<_>, Vec<_>) =
        files(&site.path("state")).into_iter().partition(|(path, _)| path.contains("/private/"));
    shown.extend(public.into_iter().map(|(_, text)| text));

    let key = site.read(".ssh/id_ed25519").lines().nth(2).unwrap().to_owned();
    for secret in ["planted-it", "PLANTED-IT", &minted, "0123456789abcdef", &key, "in-the-inventory"] {
        assert_eq!(shown.lines().find(|line| line.contains(secret)), None);
    }
    assert!(!private.is_empty() && private.iter().all(|(_, text)| !text.contains("planted-it")));
}

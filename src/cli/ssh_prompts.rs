//! Asks about unknown host keys and encrypted keys: after a look, and never in the middle of a run.

use super::prompt;
use crate::cluster::{Cluster, lists};
use crate::report::progress::Progress;
use crate::report::terminal;
use crate::transport::ssh::{Client, Question};

const PASSPHRASE_TRIES: usize = 3;

/// Repeats `attempt` for as long as an answer may let it further: past a jump host, say, and then past the hosts behind
/// it.
pub async fn retry_with_answers<T>(cluster: &Cluster, progress: &Progress, attempt: impl AsyncFn() -> T) -> T {
    loop {
        let result = lists::shared(Box::pin(attempt())).await;
        progress.clear();
        if !prompt::is_possible() || !ask(&cluster.fleet.ssh) {
            return result;
        }
        cluster.fleet.forget_refusals();
        cluster.forget_all().await;
    }
}

/// Says whether any answer has helped.
fn ask(ssh: &Client) -> bool {
    let mut unknown_keys = Vec::new();
    let mut has_helped = false;
    for question in ssh.take_questions() {
        match question {
            Question::HostKey(unknown) => unknown_keys.push(unknown),
            Question::Passphrase(key) => {
                let typed = std::iter::from_fn(|| prompt::secret(&format!("Passphrase for {}", key.display())));
                has_helped |=
                    typed.take(PASSPHRASE_TRIES).take_while(|it| !it.is_empty()).any(|it| ssh.unlock(&key, &it));
            }
        }
    }
    if unknown_keys.is_empty() {
        return has_helped;
    }
    terminal::err(&format!(
        "Not in known_hosts:\n{}",
        unknown_keys.iter().map(|it| format!("  {it}\n")).collect::<String>()
    ));
    let agrees = prompt::agrees("Trust and record these keys?");
    unknown_keys.iter().filter(|_| agrees).for_each(|unknown| _ = ssh.trust_key(unknown, "a typed yes"));
    has_helped || agrees
}

//! One sshd that answers for three hosts, which share one scratch directory.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use ctr::cipher::{KeyIvInit, StreamCipher};
use ring::{hmac, pbkdf2};
use tempfile::TempDir;

use crate::support::{Ran, Watched, eventually, run, under_test};

pub struct Sandbox {
    dir: TempDir,
    pub port: u16,
    connections: Arc<Mutex<Vec<(TcpStream, Child)>>>,
    link_is_up: Arc<AtomicBool>,
}

impl Sandbox {
    pub fn new() -> Self {
        Self::with_sshd("")
    }

    /// The listener is ours and hands each connection to `sshd -i`, so no port is raced for and a test can cut the link.
    pub fn with_sshd(settings: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let sandbox =
            Self { dir: TempDir::new().unwrap(), port, connections: Arc::default(), link_is_up: Arc::new(true.into()) };
        let _ = std::fs::create_dir("/run/sshd");
        std::fs::create_dir_all(sandbox.path(".ssh")).unwrap();
        sandbox.write("authorized_keys", &sandbox.keygen(".ssh/id_ed25519", "ed25519"));
        sandbox.write(".ssh/known_hosts", &format!("[127.0.0.1]:{port} {}", sandbox.keygen("host_key", "ed25519")));
        sandbox.write(
            "sshd_config",
            &format!("{settings}\nHostKey @/host_key\nAuthorizedKeysFile @/authorized_keys\nStrictModes no\nUsePAM no\nPermitRootLogin yes\nSetEnv HOME=@\n"),
        );
        sandbox.write("inventory.ini", &format!("[web]\nh[1:3]\n[all:vars]\nansible_host=127.0.0.1\nansible_port={port}\nrunbook_host_dir=@/host-state\n"));

        let config = sandbox.path("sshd_config");
        let connections = Arc::downgrade(&sandbox.connections);
        let link_is_up = sandbox.link_is_up.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(connections) = connections.upgrade() else { return };
                if link_is_up.load(Ordering::SeqCst) {
                    stream.set_nodelay(true).unwrap();
                    let socket = || Stdio::from(OwnedFd::from(stream.try_clone().unwrap()));
                    let sshd =
                        Command::new("/usr/sbin/sshd").arg("-if").arg(&config).stdin(socket()).stdout(socket()).spawn();
                    connections.lock().unwrap().push((stream, sshd.unwrap()));
                }
            }
        });
        sandbox
    }

    pub fn set_link(&self, up: bool) {
        self.link_is_up.store(up, Ordering::SeqCst);
        for (stream, mut sshd) in self.connections.lock().unwrap().drain(..) {
            let _ = stream.shutdown(Shutdown::Both);
            let _ = sshd.kill().and(sshd.wait());
        }
    }

    pub fn connections(&self) -> usize {
        self.connections.lock().unwrap().len()
    }

    /// Runs a line of shell in the scratch directory.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        run(self.program("sh").args(["-ec", script])).exits(0).stdout.trim().to_owned()
    }

    pub fn fingerprint(&self, key: &str) -> String {
        self.sh(&format!("ssh-keygen -lf {key} | cut -d' ' -f2"))
    }

    /// Gives the public key.
    pub fn keygen(&self, name: &str, kind: &str) -> String {
        run(Command::new("ssh-keygen").args(["-q", "-t", kind, "-N", "", "-f"]).arg(self.path(name))).exits(0);
        self.read(&format!("{name}.pub"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// `@/` and `=@` in the text stand for the scratch directory.
    pub fn write(&self, name: &str, text: &str) {
        let dir = self.dir.path().display();
        std::fs::write(self.path(name), text.replace("@/", &format!("{dir}/")).replace("=@\n", &format!("={dir}\n")))
            .unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The words that commands have appended to `@/log`.
    pub fn log(&self) -> String {
        self.read("log").split_whitespace().collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn await_log(&self, log: &str) {
        eventually(&format!("the log reads `{log}`"), 60, || self.log() == log);
    }

    /// Writes a file as `ansible-vault encrypt` does, and its password to the file `password`.
    pub fn write_vault(&self, name: &str, text: &str) {
        let salt = [7; 32];
        let mut keys = [0; 80];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, 10_000.try_into().unwrap(), &salt, b"open sesame", &mut keys);
        let padding = 16 - text.len() % 16;
        let mut bytes = [text.as_bytes(), &vec![padding as u8; padding]].concat();
        ctr::Ctr128BE::<aes::Aes256>::new_from_slices(&keys[..32], &keys[64..]).unwrap().apply_keystream(&mut bytes);
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &keys[32..64]), &bytes);
        let body = hex::encode([&salt[..], tag.as_ref(), &bytes].map(hex::encode).join("\n"));
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.write(name, &format!("$ANSIBLE_VAULT;1.1;AES256\n{body}\n"));
        self.write("password", "open sesame");
    }

    pub fn add_variables(&self, lines: &str) {
        self.write("inventory.ini", &format!("{}{lines}\n", self.read("inventory.ini")));
    }

    pub fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().unwrap().permissions().mode() & 0o7777
    }

    /// Types the printed command that holds these words.
    #[track_caller]
    pub fn obey(&self, stopped: &Ran, words: &str) -> Ran {
        let said = stopped.all();
        let command =
            said.lines().filter_map(|line| line.split_once(" runbook ")).map(|it| it.1).rfind(|it| it.contains(words));
        let command = shlex::split(command.unwrap_or_else(|| panic!("no command has `{words}`:\n{said}"))).unwrap();
        run(self.command("").args(command).arg("--yes"))
    }

    pub fn book(&self, body: &str) -> &Self {
        self.write("book.yaml", &format!("version: 1\nname: test\n{body}\n"));
        self
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.dir.path())
            .env("HOME", self.dir.path())
            .env("RUNBOOK_STATE_DIR", self.path("state"))
            .env("ANSIBLE_CONFIG", self.path("ansible.cfg"))
            .env_remove("SSH_AUTH_SOCK");
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(&under_test());
        command.args(line.split_whitespace());
        command
    }

    pub fn runbook(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    pub fn apply(&self, flags: &str) -> Ran {
        self.runbook(&format!("apply book.yaml -i inventory.ini --yes {flags}"))
    }

    pub fn start(&self, flags: &str) -> Watched {
        Watched::start(&mut self.command(&format!("apply book.yaml -i inventory.ini --yes {flags}")))
    }

    pub fn latest_run(&self) -> String {
        self.runbook("runs --output json").json().as_array().unwrap().last().unwrap()["id"].as_str().unwrap().to_owned()
    }

    /// Runs a command on a terminal, typing each answer once its question has appeared.
    pub fn converse(&self, line: &str, answers: &[(&str, &str)]) -> Ran {
        let mut script = self.program("script");
        let script = script
            .args(["-qec", &format!("{} {line}", under_test()), "/dev/null"])
            .env("SHELL", "/bin/sh")
            .env("TERM", "xterm");
        let mut child = script.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut keyboard = child.stdin.take().unwrap();
        let mut screen = child.stdout.take().unwrap();
        let mut seen = Vec::new();
        for (question, answer) in answers {
            while !seen.ends_with(question.as_bytes()) {
                let mut byte = [0];
                screen
                    .read_exact(&mut byte)
                    .unwrap_or_else(|_| panic!("`{question}` was not asked:\n{}", String::from_utf8_lossy(&seen)));
                seen.extend(byte);
            }
            writeln!(keyboard, "{answer}").unwrap();
        }
        screen.read_to_end(&mut seen).unwrap();
        Ran {
            code: child.wait().unwrap().code(),
            stdout: String::from_utf8_lossy(&seen).into_owned(),
            stderr: String::new(),
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.write("gate", "");
        self.set_link(false);
    }
}

pub const LOOK: &str = "steps:\n- {hosts: h1, run: 'true', read_only: true}";

/// A step that logs its id, and its undo with a minus.
pub fn step(id: &str) -> String {
    format!("\n- {{id: {id}, hosts: h1, run: 'echo {id} >> @/log', undo: {{run: 'echo -{id} >> @/log'}}}}")
}

/// A step that logs `slow`, waits for the file `gate`, and logs `done`.
pub const SLOW: &str = "
- id: slow
  hosts: h1
  run: echo slow >> @/log; until [ -e @/gate ] || [ ! -e @/log ]; do sleep 0.05; done; echo done >> @/log; echo answer
  undo: {run: echo -slow >> @/log}";

/// A step that fails until the file `mended` exists.
pub const FRAGILE: &str =
    "\n- {id: fragile, hosts: h1, run: 'echo fragile >> @/log; ls @/mended', undo: {run: 'echo -fragile >> @/log'}}";

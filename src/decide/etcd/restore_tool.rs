//! Which program restores a snapshot on a member's host. From etcd 3.6 only etcdutl can, and Kubernetes' images up to
//! 3.6.4 do not have it.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::restore_plan::can_bump;
use crate::formats::executable::{Processor, go_module_version};
use crate::formats::sections::Sections;
use crate::formats::version::Version;
use crate::layout::facts::etcd::EtcdFacts;
use crate::model::fault::{Fault, Result};
use crate::model::name::HostName;
use crate::model::text;

const FIRST_WITHOUT_ETCDCTL_RESTORE: Version = Version::minor(3, 6);
/// Every build of etcdutl depends on it, and it has etcd's version.
const API_MODULE: &str = "go.etcd.io/etcd/api/v3";

/// Where etcd's programs are run from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// `client` is ctr, docker or podman.
    Image {
        client: String,
        reference: String,
    },
    Directory(String),
}

impl Place {
    fn parse(line: &str) -> Option<Self> {
        Some(match line.split_once(' ')? {
            ("host", directory) => Self::Directory(directory.to_owned()),
            (client, reference) => Self::Image { client: client.to_owned(), reference: reference.to_owned() },
        })
    }

    /// As the scripts print and take it.
    pub fn for_script(&self) -> String {
        match self {
            Self::Image { client, reference } => format!("{client} {reference}"),
            Self::Directory(directory) => format!("host {directory}"),
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Image { reference, .. } => write!(f, "the image {reference}"),
            Self::Directory(directory) => f.write_str(directory),
        }
    }
}

/// What one member's host has.
#[derive(Clone, Debug)]
pub struct RestoreTools {
    /// The member's image, or the directory of its program.
    name: String,
    /// `None` if no client can run the member's image.
    own: Option<Place>,
    /// Whether the member's own tools can restore.
    own_restores: bool,
    version: Option<Version>,
    architecture: String,
    /// Every other etcdutl, the host's first.
    others: Vec<(Place, Version)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RestoreTool {
    /// The member's own etcdutl, or else its etcdctl.
    Own(Place),
    Other(Place),
    /// A file on the operator's machine.
    Upload(String),
}

impl std::fmt::Display for RestoreTool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Own(place) => write!(f, "the tools in {place}"),
            Self::Other(place) => write!(f, "the etcdutl in {place}"),
            Self::Upload(path) => write!(f, "an upload of {path}"),
        }
    }
}

/// Every image of these versions has etcdctl, so there is no need to look.
pub fn image_restores(etcd: &EtcdFacts) -> bool {
    etcd.image.is_some() && Version::find_minor(&etcd.version).is_some_and(|it| it < FIRST_WITHOUT_ETCDCTL_RESTORE)
}

impl RestoreTools {
    pub fn parse(sections: &Sections, etcd: &EtcdFacts, architecture: &str) -> Self {
        let own = Place::parse(sections.text("own"));
        let etcdctl = Version::find(sections.text("etcdctl"));
        let other = |line: &String| {
            let (version, place) = line.split_once(' ')?;
            Some((Place::parse(place)?, Version::find(version)?))
        };
        Self {
            name: etcd.image.clone().or(own.as_ref().map(Place::to_string)).unwrap_or_default(),
            own,
            own_restores: image_restores(etcd)
                || !sections.text("etcdutl").is_empty()
                || etcdctl.is_some_and(|version| version < FIRST_WITHOUT_ETCDCTL_RESTORE),
            version: Version::find(&etcd.version).or(etcdctl),
            architecture: architecture.to_owned(),
            others: sections.lines("others").iter().filter_map(other).collect(),
        }
    }

    pub fn has_own_programs(&self) -> bool {
        self.own.is_some()
    }

    /// etcd promises nothing for a data directory that another minor version has made.
    fn suits(&self, tool: Version) -> bool {
        self.version.is_some_and(|member| {
            member.without_patch() == tool.without_patch()
                && (can_bump(&tool.to_string()) || !can_bump(&member.to_string()))
        })
    }

    /// `upload` is the operator's file, which comes last.
    pub fn choose(&self, host: &str, upload: Option<&str>) -> Result<RestoreTool> {
        let Some(own) = &self.own else {
            return Err(Fault::new(format!("{host} has no {} that ctr, docker or podman can run", self.name))
                .hint("start the container runtime, install its client, and pull that image"));
        };
        if self.own_restores {
            return Ok(RestoreTool::Own(own.clone()));
        }
        let other = self.others.iter().find(|(_, version)| self.suits(*version));
        let other = other.map(|(place, _)| RestoreTool::Other(place.clone()));
        other.or(upload.map(|path| RestoreTool::Upload(path.to_owned()))).ok_or_else(|| {
            Fault::new(format!("{host} has {}", self.lack())).hint(format!(
                "download it to this machine, and add -e etcdutl=./etcdutl:\n  {}",
                self.download("tar -xz")
            ))
        })
    }

    fn lack(&self) -> String {
        let minor = self.version.map(|version| format!(" {}", version.without_patch())).unwrap_or_default();
        format!("no etcdutl{minor}, in {} or elsewhere", self.name)
    }

    /// The command that gets the member's version of etcdutl, and unpacks it with `tar`.
    fn download(&self, tar: &str) -> String {
        let version = self.version.map_or("vVERSION".to_owned(), |version| version.to_string());
        let architecture = match self.architecture.as_str() {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        let release = format!("etcd-{version}-linux-{architecture}");
        format!(
            "curl -fL https://github.com/etcd-io/etcd/releases/download/{version}/{release}.tar.gz | {tar} \
             --strip-components=1 {release}/etcdutl"
        )
    }

    /// Requires that the operator's file is for this host and this member, as far as its content tells.
    pub fn check_upload(&self, host: &str, path: &str, program: &[u8]) -> Result<()> {
        let wanted = Processor::of_host(&self.architecture);
        let version = go_module_version(program, API_MODULE).filter(|_| self.version.is_some());
        let problem = match (Processor::of_executable(program), version) {
            (None, _) => "is not a Linux program".to_owned(),
            (Some(built), _) if wanted.is_some_and(|wanted| wanted != built) => {
                format!("is built for {built}, but {host} is {}", self.architecture)
            }
            (_, Some(version)) if !self.suits(version) => {
                format!("is from etcd {version}, which does not match {} on {host}", self.name)
            }
            _ => return Ok(()),
        };
        Err(Fault::new(format!("{path} {problem}"))
            .hint(format!("download the right etcdutl:\n  {}", self.download("tar -xz"))))
    }
}

/// What would keep a restore from starting on these hosts. Those that lack the same share a fault.
pub fn obstacles(hosts: &BTreeMap<HostName, Result<RestoreTools>>) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut lacking = IndexMap::<(String, String), Vec<&HostName>>::new();
    for (host, tools) in hosts.iter().filter_map(|(host, tools)| Some((host, tools.as_ref().ok()?))) {
        match tools.choose(host, None) {
            Ok(_) => {}
            Err(fault) if tools.own.is_none() => faults.push(fault.within("etcd could not be restored")),
            Err(_) => {
                let install = tools.download("sudo tar -xz --no-same-owner -C /usr/local/bin");
                lacking.entry((tools.lack(), install)).or_default().push(host);
            }
        }
    }
    faults.extend(lacking.into_iter().map(|((lack, install), hosts)| {
        Fault::new(format!("etcd could not be restored on {}: there is {lack}", text::list(&hosts))).hint(format!(
            "keep a copy on this machine for restore-etcd-quorum's `etcdutl` parameter, or run this on each of those \
             hosts:\n  {install}"
        ))
    }));
    faults
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decide::etcd::sample::facts;

    const IMAGE: (&str, &str) = ("own", "ctr r/etcd");
    const NEW_ETCDCTL: (&str, &str) = ("etcdctl", "3.6.4");

    fn tools(tag: &str, sections: &[(&str, &str)]) -> RestoreTools {
        RestoreTools::parse(&sections.iter().copied().collect::<Sections>(), &facts(1, tag).etcd.unwrap(), "x86_64")
    }

    #[test]
    fn the_first_tool_that_suits_the_member_is_chosen() {
        let own = "the tools in the image r/etcd";
        let cases = [
            ("3.4.13-0", vec![IMAGE], own),
            ("3.5.21-0", vec![IMAGE], own),
            ("3.7.0-0", vec![IMAGE, ("etcdutl", "3.7.0"), ("others", "3.7.0 host /bin")], own),
            ("latest", vec![IMAGE, ("etcdctl", "3.5.9")], own),
            ("3.6.4-0", vec![IMAGE, ("others", "3.6.1 host /bin\n3.6.5 ctr r/new")], "the etcdutl in /bin"),
            ("3.6.4-0", vec![IMAGE, ("others", "3.5.21 host /bin\n3.6.5 ctr r/new")], "the etcdutl in the image r/new"),
            ("latest", vec![IMAGE, NEW_ETCDCTL, ("others", "3.6.5 host /bin")], "the etcdutl in /bin"),
            ("3.6.4-0", vec![IMAGE, NEW_ETCDCTL, ("others", "3.7.0 host /bin")], "an upload of /mine"),
            ("3.6.4-0", vec![("own", "")], "cp1 has no r:5000/etcd:3.6.4-0 that ctr, docker or podman can run"),
        ];
        for (tag, sections, expected) in cases {
            let chosen = tools(tag, &sections).choose("cp1", Some("/mine"));
            assert_eq!(chosen.map_or_else(|fault| fault.message, |tool| tool.to_string()), expected, "{sections:?}");
        }
    }

    #[test]
    fn a_tool_must_bump_the_revision_if_the_member_can() {
        for (member, tool, suits) in [("3.5.16", 9, false), ("3.5.16", 10, true), ("3.5.6", 9, true)] {
            assert_eq!(tools(member, &[]).suits(Version::new(3, 5, tool)), suits, "{member} with 3.5.{tool}");
        }
    }

    #[test]
    fn without_a_tool_the_download_is_named() {
        let bare = tools("3.6.4-0", &[IMAGE, NEW_ETCDCTL]);
        let fault = bare.choose("cp1", None).unwrap_err();
        assert_eq!(fault.message, "cp1 has no etcdutl 3.6, in r:5000/etcd:3.6.4-0 or elsewhere");
        let command = "/v3.6.4/etcd-v3.6.4-linux-amd64.tar.gz | tar -xz --strip-components=1 etcd-v3.6.4-linux-amd64/";
        assert!(fault.hint.unwrap().contains(command));

        let hosts = BTreeMap::from([
            (HostName::new("cp1"), Ok(bare.clone())),
            (HostName::new("cp2"), Ok(tools("3.5.21-0", &[IMAGE]))),
            (HostName::new("cp3"), Ok(bare)),
            (HostName::new("cp4"), Err(Fault::new("no answer"))),
        ]);
        let found: Vec<String> = obstacles(&hosts).into_iter().map(|fault| fault.message).collect();
        assert_eq!(
            found,
            ["etcd could not be restored on cp1, cp3: there is no etcdutl 3.6, in r:5000/etcd:3.6.4-0 or elsewhere"]
        );
    }

    #[test]
    fn an_upload_must_fit_the_host_and_the_member() {
        let program = |machine: u8, build: &str| {
            let start = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x02\0";
            [&start[..], &[machine][..], &[0; 45][..], build.as_bytes()].concat()
        };
        for (content, problem) in [
            (program(62, "\ndep\tgo.etcd.io/etcd/api/v3\tv3.6.5\th1:x\n"), ""),
            (program(62, ""), ""),
            (program(62, "\ndep\tgo.etcd.io/etcd/api/v3\tv3.5.21\n"), "is from etcd v3.5.21"),
            (program(183, ""), "but cp1 is x86_64"),
            (b"<html>".to_vec(), "is not a Linux program"),
        ] {
            let checked = tools("3.6.4-0", &[IMAGE]).check_upload("cp1", "/mine", &content);
            let said = checked.err().map(|fault| fault.message).unwrap_or_default();
            assert!(said.is_empty() == problem.is_empty() && said.contains(problem), "{problem}: {said}");
        }
    }
}

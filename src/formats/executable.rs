//! What a program was built for and from: its processor, against the one that a host has, and its Go modules.

use elf::abi;
use elf::endian::AnyEndian;
use elf::file::{Class, FileHeader, parse_ident};

use super::version::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor {
    machine: u16,
    bits: u8,
}

impl Processor {
    /// From the start of a file; `None` if that is no ELF program.
    pub fn of_executable(start: &[u8]) -> Option<Self> {
        let (ident, tail) = start.split_at_checked(abi::EI_NIDENT)?;
        let header = FileHeader::<AnyEndian>::parse_tail(parse_ident(ident).ok()?, tail).ok()?;
        let bits = if header.class == Class::ELF64 { 64 } else { 32 };
        matches!(header.e_type, abi::ET_EXEC | abi::ET_DYN).then_some(Self { machine: header.e_machine, bits })
    }

    /// From `uname -m`.
    pub fn of_host(architecture: &str) -> Option<Self> {
        let (machine, bits) = match architecture {
            "x86_64" => (abi::EM_X86_64, 64),
            "aarch64" | "arm64" => (abi::EM_AARCH64, 64),
            "s390x" => (abi::EM_S390, 64),
            "ppc64le" => (abi::EM_PPC64, 64),
            "i686" => (abi::EM_386, 32),
            _ if architecture.starts_with("armv") => (abi::EM_ARM, 32),
            _ => return None,
        };
        Some(Self { machine, bits })
    }
}

impl std::fmt::Display for Processor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = elf::to_str::e_machine_to_str(self.machine).unwrap_or("an unknown processor");
        write!(f, "{}-bit {}", self.bits, name.trim_start_matches("EM_"))
    }
}

/// The version of a dependency, from the list that Go puts in a program.
pub fn go_module_version(program: &[u8], module: &str) -> Option<Version> {
    let entry = regex::bytes::Regex::new(&format!("dep\t{}\t(v[0-9.]+)", regex::escape(module))).ok()?;
    let version = entry.captures(program)?.get(1)?;
    Version::find(&String::from_utf8_lossy(version.as_bytes()))
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn arm() -> Processor {
        Processor::of_executable(&[&b"\x7fELF\x01\x01\x01\0\0\0\0\0\0\0\0\0\x02\0\x28\0"[..], &[0; 32]].concat())
            .unwrap()
    }

    #[test]
    fn a_header_is_held_against_the_host() {
        let own = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        assert_eq!(Processor::of_executable(&own[..64]), Processor::of_host(std::env::consts::ARCH));
        assert_eq!((arm().to_string().as_str(), Some(arm())), ("32-bit ARM", Processor::of_host("armv7l")));
        for other in [&b""[..], b"#!/bin/sh\nexec confd \"$@\"\n", b"<html>Not Found</html>", &own[..30]] {
            assert_eq!(Processor::of_executable(other), None);
        }
    }
}

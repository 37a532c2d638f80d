//! The one file among an inventory's sources that an edit goes into.

use std::path::Path;

use crate::inventory::sources::{Kind, Sources, View};
use crate::inventory::{Inventory, edit::RETIRED};
use crate::model::document::require_encodable;
use crate::model::fault::{Fault, Result};

pub struct File {
    sources: Sources,
    at: usize,
}

impl File {
    /// Reads the inventory's sources again, as they are now.
    pub fn of(inventory: &Inventory) -> Result<Self> {
        Self::among(Sources::read(&inventory.paths(), &inventory.local.vault, &inventory.defaults)?, inventory)
    }

    /// With several, it is the one that lists the control planes.
    pub(in crate::inventory) fn among(sources: Sources, whole: &Inventory) -> Result<Self> {
        let groups = whole.control_groups();
        let lists_them = |at: &usize| {
            let mut alone = Inventory::none();
            // It may refer to groups of the other files, and is read to its end all the same.
            let _ = sources.loaded[*at].read_into(&mut alone);
            alone
                .groups
                .iter()
                .any(|(name, it)| name != RETIRED && groups.contains(name.as_str()) && !it.hosts.is_empty())
        };
        let found: Vec<usize> =
            (0..sources.loaded.len()).filter(|at| sources.loaded.len() == 1 || lists_them(at)).collect();
        let [at] = found[..] else { return Err(Fault::new("the control-plane nodes are not listed in one file")) };
        match sources.loaded[at].kind {
            Kind::File => Ok(Self { sources, at }),
            Kind::Encrypted => Err(Fault::new("it is encrypted")),
            Kind::Program | Kind::HostList => Err(Fault::new("the hosts do not come from a file")),
        }
    }

    pub fn path(&self) -> &Path {
        &self.sources.loaded[self.at].path
    }

    /// The whole inventory, if this file held `text`.
    pub(super) fn read(&self, text: &str) -> Result<Inventory> {
        require_encodable(text)?;
        let mut sources = self.sources.clone();
        text.clone_into(&mut sources.loaded[self.at].text);
        sources.inventory(View::Run)
    }
}

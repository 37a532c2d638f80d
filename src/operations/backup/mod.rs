//! Makes backups, and reads their objects.

pub mod contents;
pub mod draft;
pub mod objects;
pub mod objects_rollback;
pub mod scratch;

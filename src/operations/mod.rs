//! What an action is given, and the work that several actions share.

pub mod archive;
pub mod backup;
pub mod bootstrap_token;
pub mod cluster_status;
pub mod context;
pub mod cordon;
pub mod daemon_pods;
pub mod etcd_ca;
pub mod etcd_health;
pub mod etcd_member;
pub mod etcd_snapshot;
pub mod host_change;
pub mod join;
pub mod kubeadm_config;
pub mod kubeadm_preview;
pub mod kubelet_certificate;
pub mod live_output;
pub mod liveness;
pub mod local_file;
pub mod named_files;
pub mod node_removal;
pub mod object_edit;
pub mod output;
pub mod rejoin;
pub mod reset;
pub mod running;

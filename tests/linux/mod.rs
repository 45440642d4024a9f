//! `install-node.sh`, on nodes that are namespaces of this machine.

mod checks;
mod cluster;
mod configs;
mod kills;
mod kits;
mod node;
mod releases;
mod upgrades;

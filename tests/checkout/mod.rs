//! Building a tree that has scripts and Dockerfiles in place of a recipe.

mod build;
mod exe_alone;
mod fixture;
mod fork;
mod overlay;
mod plan;
mod registry;
mod tags;

//! The commands for authors. `real::authoring` has those that need OpenSSH, skills-ref or published data.

mod bundles;
mod check;
mod pack;
mod routing;

pub(crate) use self::routing::CHANGES;
use crate::manual::in_repository;
use crate::world::World;

pub(crate) const LIST: &str = "kit/verified.yaml";

impl World {
    /// A world with the example bundle as `kit`.
    pub(crate) fn with_bundle() -> Self {
        let world = Self::new();
        world.copy(in_repository("examples/bundles/on-call").to_str().unwrap(), "kit");
        world
    }

    /// Runs each of `steps` on that bundle.
    #[track_caller]
    pub(crate) fn step(&self, steps: &[&str]) {
        for (verb, rest) in steps.iter().map(|step| step.split_once(' ').unwrap()) {
            self.run(&format!("bundle {verb} ../kit {rest}")).exits(0);
        }
    }
}

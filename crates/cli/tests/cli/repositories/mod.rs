//! What is fetched of a repository, and at which version, with the real git as the server.

mod formats;
mod partial;
mod ranges;
mod submodules;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::world::{World, skill};

/// The folder that is served as `acme/kit`.
pub(crate) const KIT: &str = "hub/acme/kit.git";

/// What the server has sent.
#[derive(Debug)]
struct Sent {
    bytes: usize,
    packs: usize,
}

impl World {
    /// A world whose folder `hub` stands in for github.com, with the skills `names` in [`KIT`], not yet committed.
    fn with_hub(names: &[&str]) -> Self {
        let world = Self::new();
        let root = world.root.display();
        world.write("count", format!("#!/bin/sh\necho >>{root}/packs\n\"$@\" | tee -a {root}/sent\n"));
        world.chmod("count", 0o755);
        let settings = format!(
            "[url \"file://{root}/hub/\"]\ninsteadOf = https://github.com/\n\
             [uploadpack]\nallowFilter = true\npackObjectsHook = {root}/count\n"
        );
        for home in ["home", "their-home"] {
            world.write(&format!("{home}/.gitconfig"), &settings);
        }
        for name in names {
            world.write(&format!("{KIT}/skills/{name}/SKILL.md"), skill(name));
            world.write(&format!("{KIT}/skills/{name}/notes.md"), format!("Notes on {name}.\n"));
        }
        world.sent();
        world
    }

    fn set_git(&self, settings: &str) {
        self.write("home/.gitconfig", self.read("home/.gitconfig") + settings);
    }

    /// Since this was last asked.
    fn sent(&self) -> Sent {
        let take = |name| {
            let length = fs_err::read(self.path(name)).map_or(0, |bytes| bytes.len());
            self.write(name, "");
            length
        };
        Sent { bytes: take("sent"), packs: take("packs") }
    }

    /// Fills `folder` with `count` files of `size` bytes that do not compress.
    fn write_noise(&self, folder: &str, count: usize, size: usize) {
        let seed = skillhold_model::Digest::of(folder).to_string();
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.as_bytes()[..32]);
        let mut bytes = vec![0_u8; size];
        random.fill(&mut bytes[..size.min(65_536)]);
        for number in 0..count {
            // The generator is slow in a debug build, so each further block is the first in other letters.
            for start in (0..size).step_by(65_536).rev() {
                let (factor, offset) = (random.random::<u8>() | 1, random.random::<u8>());
                for at in start..size.min(start + 65_536) {
                    bytes[at] = bytes[at - start].wrapping_mul(factor).wrapping_add(offset);
                }
            }
            self.write(&format!("{folder}/{number}.bin"), &bytes);
        }
    }

    /// Gives a teammate with an empty cache the manifest and the lock, and nothing else.
    pub(crate) fn hand_over(&self) {
        for folder in ["clone", "their-home/.cache", "their-home/.local"].into_iter().filter(|one| self.exists(one)) {
            self.remove(folder);
        }
        for file in ["skillhold.toml", "skillhold.lock"] {
            self.write(&format!("clone/{file}"), self.read(&format!("project/{file}")));
        }
    }

    /// Such a teammate gets the same project.
    #[track_caller]
    fn assert_a_new_clone_agrees(&self) {
        self.hand_over();
        self.assert_a_clone_agrees();
    }
}

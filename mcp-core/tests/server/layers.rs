//! The top modules of the crate import in one direction only.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use syn::{
    UseTree,
    visit::{self, Visit},
};

/// The folders of `src`, the lowest first.
const LAYERS: [&str; 13] = [
    "util",
    "protocol",
    "schema",
    "backend",
    "exchange",
    "service",
    "engine",
    "server",
    "apps",
    "skills",
    "client",
    "selection",
    "private",
];

/// Collects the name that follows the crate's root in each path of a file.
#[derive(Default)]
struct Imports {
    /// How many `super`s lead from here to the crate's root.
    depth: usize,
    found: BTreeSet<String>,
}

impl Imports {
    fn note(&mut self, path: &[String]) {
        let supers = path.iter().take_while(|name| *name == "super").count();
        let to_root = match path.first() {
            Some(first) if first == "crate" => 1,
            _ if supers == self.depth => supers,
            _ => return,
        };
        self.found.extend(path.get(to_root).map(|name| name.replace("__private", "private")));
    }

    fn note_tree(&mut self, tree: &UseTree, prefix: &[String]) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.note_tree(&path.tree, &with(&path.ident)),
            UseTree::Name(name) => self.note(&with(&name.ident)),
            UseTree::Rename(rename) => self.note(&with(&rename.ident)),
            UseTree::Glob(_) => self.note(&[prefix, &["*".to_owned()]].concat()),
            UseTree::Group(group) => group.items.iter().for_each(|it| self.note_tree(it, prefix)),
        }
    }
}

impl Visit<'_> for Imports {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.note_tree(&item.tree, &[]);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note(&path.segments.iter().map(|part| part.ident.to_string()).collect::<Vec<_>>());
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.depth += 1;
        visit::visit_item_mod(self, module);
        self.depth -= 1;
    }

    /// `pub(in crate::server)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn imports(source: &str, depth: usize) -> BTreeSet<String> {
    let mut imports = Imports { depth, ..Imports::default() };
    imports.visit_file(&syn::parse_file(source).unwrap());
    imports.found
}

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    if path.is_dir() {
        entries(&path).into_iter().flat_map(files_under).collect()
    } else {
        Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then_some(path))
    }
}

#[test]
fn the_layers_are_all_the_top_modules() {
    let listed = LAYERS.into_iter().chain(["lib.rs"]).map(|name| src().join(name));
    assert_eq!(BTreeSet::from_iter(entries(&src())), listed.collect());
}

/// A re-export such as `crate::Server` would hide the layer, so it counts as a fault too.
#[test]
fn a_layer_imports_only_from_itself_and_lower_layers() {
    let mut faults = Vec::new();
    for (height, layer) in LAYERS.iter().enumerate() {
        for file in files_under(src().join(layer)) {
            let name = file.strip_prefix(src()).unwrap();
            let depth = name.components().count() - usize::from(name.ends_with("mod.rs"));
            for import in imports(&fs::read_to_string(&file).unwrap(), depth) {
                if !LAYERS[..=height].contains(&import.as_str()) {
                    faults.push(format!("{} imports crate::{import}", name.display()));
                }
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn each_way_to_name_a_top_module_is_seen() {
    let source = "use crate::{a::One, b::{self, Two}}; use super::{near, super::c::*};
        fn f(_: crate::d::Three) {} mod tests { use super::super::{near, super::e}; }";
    assert_eq!(Vec::from_iter(imports(source, 2)), ["a", "b", "c", "d", "e"]);
}

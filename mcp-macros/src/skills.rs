//! `include_skills!`: lists the files of a folder, for the compiler to embed.
//!
//! It keeps to the rules of `mcp_transport::skills::from_dir`. The crates that embed folders follow
//! every link, so they would put a file from outside the folder into the program.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use proc_macro2::TokenStream;
use quote::quote;
use syn::LitStr;
use walkdir::WalkDir;

/// `Skills::MAX_FILES`, which this crate cannot import.
const MAX_FILES: usize = 20_000;

pub fn expand(folder: &LitStr) -> syn::Result<TokenStream> {
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let item = format!("the skills in `{}`", folder.value());
    let files = list_files(&package.join(folder.value()))
        .map_err(|cause| syn::Error::new(folder.span(), format!("{item}: {cause}")))?;
    let count = files.len();
    let files = files.iter().map(|(name, path)| quote!((#name, ::core::include_bytes!(#path))));
    Ok(quote! {{
        static FILES: [(&str, &[u8]); #count] = [#(#files),*];
        ::mcp_core::skills::Skills::from_files(FILES.iter().copied()).map_err(|error| {
            ::mcp_core::BuildError::new(#item, ::std::string::ToString::to_string(&error))
        })
    }})
}

/// Returns each file's path inside the folder, and its absolute path.
fn list_files(folder: &Path) -> Result<Vec<(String, String)>, String> {
    let root = fs::canonicalize(folder)
        .map_err(|error| format!("{error}; the path starts at the folder of `Cargo.toml`"))?;
    let relative = |path: &Path| path.strip_prefix(&root).unwrap_or(path).to_owned();
    let is_hidden = |path: &Path| {
        relative(path).file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let walk = WalkDir::new(&root).follow_links(true).min_depth(1).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for (count, entry) in walk.filter_entry(|entry| !is_hidden(entry.path())).enumerate() {
        let path = match &entry {
            Ok(entry) => entry.path(),
            Err(error) => error.path().unwrap_or(&root),
        };
        let refuse =
            |cause: &dyn std::fmt::Display| format!("`{}`: {cause}", relative(path).display());
        let kind = match &entry {
            Ok(entry) => entry.file_type(),
            Err(_) if is_hidden(path) => continue,
            Err(error) if let Some(cause) = error.io_error() => return Err(refuse(cause)),
            Err(_) => return Err(refuse(&"it is a link to a folder that holds it")),
        };
        let target = fs::canonicalize(path).map_err(|error| refuse(&error))?;
        if !target.starts_with(&root) {
            return Err(refuse(&"it is a link that leads out of the folder"));
        } else if count >= MAX_FILES {
            return Err(format!("there are more than {MAX_FILES} files and folders"));
        } else if kind.is_dir() {
            continue;
        } else if !kind.is_file() {
            return Err(refuse(&"it is not a regular file"));
        }
        let names = relative(path);
        let names: Option<Vec<_>> = names.iter().map(|name| name.to_str()).collect();
        let paths = names.zip(target.to_str()).ok_or_else(|| refuse(&"its name is not UTF-8"))?;
        files.push((paths.0.join("/"), paths.1.to_owned()));
    }
    Ok(files)
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn neither_a_hidden_file_nor_one_from_outside_is_embedded() {
        let outer = tempfile::tempdir().unwrap();
        let folder = outer.path().join("skills");
        fs::create_dir_all(folder.join("pdf/.git")).unwrap();
        for file in ["pdf/SKILL.md", "pdf/.env", "pdf/.git/config", "../secret"] {
            fs::write(folder.join(file), "").unwrap();
        }
        symlink("SKILL.md", folder.join("pdf/README.md")).unwrap();
        let names = Vec::from_iter(list_files(&folder).unwrap().into_iter().map(|(name, _)| name));
        assert_eq!(names, ["pdf/README.md", "pdf/SKILL.md"]);

        symlink("../../secret", folder.join("pdf/notes")).unwrap();
        let refusal = list_files(&folder).unwrap_err();
        assert_eq!(refusal, "`pdf/notes`: it is a link that leads out of the folder");
    }
}

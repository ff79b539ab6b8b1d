//! Reads the TOML file.

use std::path::{Path, PathBuf};

use super::Config;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConfigError {
    #[error("cannot read {}: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: std::io::Error },
    /// One line for each mistake, naming the file, the key and the fix.
    #[error("{}", .0.join("\n"))]
    Mistakes(Vec<String>),
}

impl Config {
    /// Parses `file`. Relative paths in it are taken from its folder.
    pub(crate) fn read(file: &Path) -> Result<Self, ConfigError> {
        let bytes = std::fs::read(file).map_err(|cause| ConfigError::Unreadable { file: file.into(), cause })?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let mistake = |key: String, error: &toml::de::Error| {
            let line = text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&b| b == b'\n').count();
            ConfigError::Mistakes(vec![format!("{}:{}: {key}{}", file.display(), line + 1, error.message())])
        };
        let document = toml::Deserializer::parse(&text).map_err(|error| {
            // Text that is pasted from a web page often has invisible characters, so the message names them.
            let start = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
            let line = text[text[..start].rfind('\n').map_or(0, |at| at + 1)..].lines().next().unwrap_or_default();
            let hidden =
                line.chars().find(|&c| (!c.is_ascii() && c.is_whitespace()) || "\u{200b}\u{2060}\u{feff}".contains(c));
            let hint =
                hidden.map(|c| format!("the line has the invisible character U+{:04X}; type it again: ", u32::from(c)));
            mistake(format!("not valid TOML: {}", hint.unwrap_or_default()), &error)
        })?;
        let mut config: Self = serde_path_to_error::deserialize(document)
            .map_err(|error| mistake(format!("{}: ", error.path()), error.inner()))?;

        let folder = file.parent().unwrap_or(Path::new(""));
        let paths = config.knowledge.values_mut().flat_map(|knowledge| &mut knowledge.paths);
        for path in paths.chain([&mut config.data_dir]) {
            *path = folder.join(&path);
        }
        let models = [&mut config.embedding.model, &mut config.rerank.model, &mut config.verifier.model];
        for model in models.into_iter().flatten() {
            if folder.join(&model).is_dir() {
                *model = folder.join(&model).display().to_string();
            }
        }
        Ok(config)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(toml: &str) -> Result<Config, String> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("my.toml");
        std::fs::write(&file, toml).unwrap();
        let config = Config::read(&file).map_err(|error| error.to_string())?;
        config.check("my.toml").map_err(|error| error.to_string())?;
        Ok(config)
    }

    #[test]
    fn the_shipped_file_is_valid_with_every_option_switched_on() {
        let shipped = include_str!("../../config/ragsplice.toml");
        assert!(!load(shipped).unwrap().profiles.is_empty());
        let uncommented: Vec<_> = shipped
            .lines()
            .filter(|line| !line.contains("env ="))
            .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line))
            .collect();
        assert!(load(&uncommented.join("\n")).unwrap().scorer.is_some());
    }

    #[test]
    fn a_misspelt_key_names_the_file_the_line_and_the_choices() {
        let error = load("[profiles.hr]\ntop_k = 2\nmax_splice = 3").unwrap_err();
        assert!(error.contains("my.toml:3: profiles.hr.max_splice"), "{error}");
        assert!(error.contains("`max_splices`"), "{error}");
    }

    #[test]
    fn an_invisible_character_is_named() {
        assert!(
            load("listen =\u{a0}'127.0.0.1:1'")
                .unwrap_err()
                .contains("my.toml:1: not valid TOML: the line has the invisible character U+00A0")
        );
    }

    #[test]
    fn all_mistakes_are_reported_together() {
        let error = load("[upstreams.a]\nurl = 'localhost:80'\n[profiles.hr]\nupstream = 'b'\ntop_k = 0").unwrap_err();
        assert_eq!(
            error.lines().collect::<Vec<_>>(),
            [
                "my.toml: upstreams.a.url: start the address with http:// or https://",
                "my.toml: profiles.hr.upstream: there is no upstream \"b\"; add [upstreams.b] or use one of: a",
                "my.toml: profiles.hr.top_k: 0 is out of range; use 1 to 99",
            ]
        );
    }

    #[test]
    fn keys_stay_out_of_debug_output_and_a_missing_variable_is_named() {
        assert!(!format!("{:?}", load("\u{feff}api_key = 'hunter2'\r\n").unwrap()).contains("hunter2"));
        let error = load("api_key = { env = 'RAGSPLICE_NEVER_SET' }").unwrap_err();
        assert!(error.contains("api_key: the variable RAGSPLICE_NEVER_SET is not set"), "{error}");
    }
}

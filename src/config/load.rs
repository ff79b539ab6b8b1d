//! Reads the TOML file and checks the settings against each other.

use std::path::{Path, PathBuf};

use url::Url;

use super::{Config, Measure, Profile, Trigger};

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
        let document = toml::Deserializer::parse(&text).map_err(|error| mistake("not valid TOML: ".into(), &error))?;
        let mut config: Self = serde_path_to_error::deserialize(document)
            .map_err(|error| mistake(format!("{}: ", error.path()), error.inner()))?;

        let folder = file.parent().unwrap_or(Path::new(""));
        let paths = config.knowledge.values_mut().flat_map(|knowledge| &mut knowledge.paths);
        for path in paths.chain([&mut config.data_dir]) {
            *path = folder.join(&path);
        }
        for model in [&mut config.embedding.model, &mut config.rerank.model].into_iter().flatten() {
            if folder.join(&model).is_dir() {
                *model = folder.join(&model).display().to_string();
            }
        }
        Ok(config)
    }

    /// Reports every mistake at once. `origin` names where the settings came from.
    pub(crate) fn check(&self, origin: &str) -> Result<(), ConfigError> {
        let mut check = Check { origin, mistakes: Vec::new() };
        self.check_services(&mut check);
        self.check_numbers(&mut check);
        for name in self.knowledge.keys() {
            check.knowledge_name(&format!("knowledge.{name}"), name);
        }
        for (name, profile) in &self.profiles {
            self.check_profile(&format!("profiles.{name}"), profile, &mut check);
        }
        if check.mistakes.is_empty() { Ok(()) } else { Err(ConfigError::Mistakes(check.mistakes)) }
    }

    /// The name of the upstream that serves `profile`.
    pub(crate) fn upstream_of(&self, profile: &Profile) -> Option<&str> {
        let found = match (&profile.upstream, self.upstreams.len()) {
            (Some(name), _) => self.upstreams.get_key_value(name),
            (None, 1) => self.upstreams.first_key_value(),
            (None, _) => self.upstreams.get_key_value(super::DEFAULT_NAME),
        };
        found.map(|(name, _)| name.as_str())
    }

    fn check_services(&self, check: &mut Check) {
        for (name, upstream) in &self.upstreams {
            check.url(&format!("upstreams.{name}.url"), Some(&upstream.url));
            check.that(upstream.timeout_ms.0 > 0, &format!("upstreams.{name}.timeout_ms"), "use a number above 0");
        }
        check.url("public_url", self.public_url.as_ref());
        check.url("qdrant.url", self.qdrant.url.as_ref());
        check.url("scorer.url", self.scorer.as_ref().map(|scorer| &scorer.url));
        let (embedding, rerank) = (&self.embedding, &self.rerank);
        for (table, url, model) in
            [("embedding", &embedding.url, &embedding.model), ("rerank", &rerank.url, &rerank.model)]
        {
            check.url(&format!("{table}.url"), url.as_ref());
            check.that(url.is_none() || model.is_some(), &format!("{table}.model"), "name the model that `url` serves");
        }
    }

    fn check_numbers(&self, check: &mut Check) {
        let (limits, search) = (&self.limits, &self.search);
        let positive = [
            ("limits.request_bytes", limits.request_bytes > 0),
            ("limits.event_bytes", limits.event_bytes > 0),
            ("limits.answer_bytes", limits.answer_bytes > 0),
            ("limits.hold_bytes", limits.hold_bytes > 0),
            ("limits.hold_ms", limits.hold_ms.0 > 0),
            ("limits.keep_alive_ms", limits.keep_alive_ms.0 > 0),
            ("search.timeout_ms", search.timeout_ms.0 > 0),
            ("search.keyword_weight", search.keyword_weight + search.vector_weight > 0.0),
            ("rerank.depth", self.rerank.depth > 0),
            ("rerank.budget_ms", self.rerank.budget_ms.0 > 0),
            ("qdrant.timeout_ms", self.qdrant.timeout_ms.0 > 0),
            ("scorer.every_tokens", self.scorer.as_ref().is_none_or(|scorer| scorer.every_tokens > 0)),
            ("scorer.timeout_ms", self.scorer.as_ref().is_none_or(|scorer| scorer.timeout_ms.0 > 0)),
        ];
        for (key, holds) in positive {
            check.that(holds, key, "use a number above 0");
        }
        check.range("limits.tag_bytes", limits.tag_bytes, 32, 65_536);
        check.range("search.keyword_weight", search.keyword_weight, 0.0, 1.0);
        check.range("search.vector_weight", search.vector_weight, 0.0, 1.0);
        check.range("search.min_relevance", search.min_relevance, 0.0, 1.0);
    }

    fn check_profile(&self, table: &str, profile: &Profile, check: &mut Check) {
        let key = |name: &str| format!("{table}.{name}");
        let known = self.upstreams.keys().cloned().collect::<Vec<_>>().join(", ");
        let fix = match &profile.upstream {
            Some(name) => format!("there is no upstream \"{name}\"; add [upstreams.{name}] or use one of: {known}"),
            None if known.is_empty() => "there is no upstream; add [upstreams.NAME] or pass --upstream URL".into(),
            None => format!("name one of: {known}"),
        };
        check.that(self.upstream_of(profile).is_some(), &key("upstream"), &fix);
        for name in &profile.knowledge {
            check.knowledge_name(&key("knowledge"), name);
        }
        for name in profile.optional_knowledge.iter().filter(|name| *name != Profile::ANY_KNOWLEDGE) {
            check.knowledge_name(&key("optional_knowledge"), name);
        }
        check.that(!profile.uses(Trigger::Upfront), &key("triggers"), Trigger::NOT_MID_STREAM);
        check.range(&key("max_splices"), profile.max_splices, 0, Profile::MAX_SPLICES);
        check.range(&key("top_k"), profile.top_k, 1, Profile::MAX_PASSAGES);
        check.range(&key("splice_top_k"), profile.splice_top_k, 1, Profile::MAX_PASSAGES);
        check.range(&key("max_passages"), profile.max_passages, 1, Profile::MAX_PASSAGES);
        check.range(&key("passage_tokens"), profile.passage_tokens, 16, 8192);
        check.range(&key("confidence.window"), profile.confidence.window, 1, 256);
        let (low, high) = match profile.confidence.measure {
            Measure::Probability | Measure::Margin => (0.0, 1.0),
            Measure::Perplexity => (1.0, 1e6),
            Measure::Entropy => (0.0, 10.0),
        };
        check.range(&key("confidence.threshold"), profile.confidence.threshold(), low, high);
    }
}

/// Knowledge base names appear in URLs and as vector store ids.
pub(crate) fn check_knowledge_name(name: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | ' ');
    if name.starts_with(char::is_alphanumeric) && name.chars().count() <= 64 && name.chars().all(allowed) {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot name a knowledge base; use up to 64 letters, digits, spaces, '-', '_' or '.', \
         starting with a letter or digit"
    ))
}

struct Check<'a> {
    origin: &'a str,
    mistakes: Vec<String>,
}

impl Check<'_> {
    fn that(&mut self, holds: bool, key: &str, fix: &str) {
        if !holds {
            self.mistakes.push(format!("{}: {key}: {fix}", self.origin));
        }
    }

    fn range<T: PartialOrd + std::fmt::Display>(&mut self, key: &str, value: T, low: T, high: T) {
        self.that(low <= value && value <= high, key, &format!("{value} is out of range; use {low} to {high}"));
    }

    fn url(&mut self, key: &str, url: Option<&Url>) {
        let web = url.is_none_or(|url| matches!(url.scheme(), "http" | "https"));
        self.that(web, key, "start the address with http:// or https://");
    }

    fn knowledge_name(&mut self, key: &str, name: &str) {
        if let Err(fix) = check_knowledge_name(name) {
            self.that(false, key, &fix);
        }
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

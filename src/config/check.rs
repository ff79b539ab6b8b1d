//! Checks the settings against each other.

use url::Url;

use super::{Config, Jwt, Measure, Profile, Trigger, load::ConfigError};

impl Config {
    /// Reports every mistake at once. `origin` names where the settings came from.
    pub(crate) fn check(&self, origin: &str) -> Result<(), ConfigError> {
        let mut check = Check { origin, mistakes: Vec::new() };
        self.check_services(&mut check);
        self.check_numbers(&mut check);
        self.check_keys(&mut check);
        self.check_knowledge(&mut check);
        self.check_reading(&mut check);
        for (name, profile) in &self.profiles {
            self.check_profile(&format!("profiles.{name}"), profile, &mut check);
        }
        if check.mistakes.is_empty() { Ok(()) } else { Err(ConfigError::Mistakes(check.mistakes)) }
    }

    /// The name of the upstream that serves `profile`.
    pub(crate) fn upstream_of(&self, profile: &Profile) -> Option<&str> {
        self.upstream_named(profile.upstream.as_deref())
    }

    /// With no `name`, the only upstream or the default one.
    pub(crate) fn upstream_named(&self, name: Option<&str>) -> Option<&str> {
        let found = match (name, self.upstreams.len()) {
            (Some(name), _) => self.upstreams.get_key_value(name),
            (None, 1) => self.upstreams.first_key_value(),
            (None, _) => self.upstreams.get_key_value(super::values::DEFAULT_NAME),
        };
        found.map(|(name, _)| name.as_str())
    }

    fn check_keys(&self, check: &mut Check) {
        let mut taken: Vec<_> = self.api_key.iter().map(|key| key.expose()).collect();
        for (name, key) in &self.keys {
            check.that(!name.is_empty(), "keys", "give each key a name");
            let (table, secret) = (format!("keys.{name}"), key.key.as_ref().map(|key| key.expose()));
            check.that(secret.is_some() || key.jwt.is_some(), &table, "give it a `key`, or a `jwt` table");
            check.that(
                secret.is_none_or(|key| !taken.contains(&key)),
                &format!("{table}.key"),
                "another key is the same",
            );
            taken.extend(secret);
            if let Some(jwt) = &key.jwt {
                let is_local = matches!(jwt.keys_url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
                let is_safe = jwt.keys_url.scheme() == "https" || (is_local && jwt.keys_url.scheme() == "http");
                check.that(
                    is_safe,
                    &format!("{table}.jwt.keys_url"),
                    "use https, or anyone on the way could sign tokens",
                );
                let same = |other: &&Jwt| (&other.issuer, &other.audience) == (&jwt.issuer, &jwt.audience);
                let is_only = self.keys.values().filter_map(|key| key.jwt.as_ref()).filter(same).count() == 1;
                check.that(is_only, &format!("{table}.jwt"), "another key has the same issuer and audience");
            }
        }
        for origin in &self.cors_origins {
            let is_origin =
                Url::parse(origin).is_ok_and(|url| url.origin().ascii_serialization() == origin.trim_end_matches('/'));
            let fix = match origin.as_str() {
                "*" => "without a key, `*` would let every web page read the documents; name the origins".into(),
                _ => format!("write {origin:?} as a browser does, such as https://app.example.com, with no path"),
            };
            check.that(is_origin || (origin == "*" && self.has_keys()), "cors_origins", &fix);
        }
        let can_follow = self.writer.is_none() || self.keys.is_empty() || self.api_key.is_some();
        check.that(can_follow, "api_key", "a replica presents this key to its writer; set the same one on both");
    }

    fn check_knowledge(&self, check: &mut Check) {
        for (name, base) in &self.knowledge {
            check.url(&format!("knowledge.{name}.base_url"), base.base_url.as_ref());
            check.knowledge_name(&format!("knowledge.{name}"), name);
        }
        for (name, outside) in &self.sources {
            let table = format!("sources.{name}");
            check.knowledge_name(&table, name);
            check.that(!self.knowledge.contains_key(name), &table, "a knowledge base has this name; choose another");
            check.url(&format!("{table}.url"), Some(&outside.url));
            check.range(&format!("{table}.min_score"), outside.min_score, 0.0, 1.0);
            // An outside source must time out before the search does, or the other results would be lost too.
            let longest = self.search.timeout_ms.0 / 2;
            check.range(&format!("{table}.timeout_ms"), outside.timeout_ms.0, 1, longest);
        }
    }

    fn check_reading(&self, check: &mut Check) {
        if let Some(vision) = &self.reading.vision {
            let has_upstream = self.upstream_named(vision.upstream.as_deref()).is_some();
            check.that(has_upstream, "reading.vision.upstream", "name one of the [upstreams]");
            check.that(vision.model.is_some(), "reading.vision.model", "name the model that describes pictures");
        }
        check.url("reading.service.url", self.reading.service.as_ref().map(|service| &service.url));
        self.embedding.max_tokens.inspect(|&tokens| check.range("embedding.max_tokens", tokens, 64, 1_000_000));
    }

    fn check_services(&self, check: &mut Check) {
        for (name, upstream) in &self.upstreams {
            check.url(&format!("upstreams.{name}.url"), Some(&upstream.url));
            check.that(upstream.timeout_ms.0 > 0, &format!("upstreams.{name}.timeout_ms"), "use a number above 0");
            let key = format!("upstreams.{name}.context_tokens");
            upstream.context_tokens.inspect(|&tokens| check.range(&key, tokens, 256, 100_000_000));
        }
        check.url("public_url", self.public_url.as_ref());
        check.url("otlp_url", self.otlp_url.as_ref());
        check.url("writer", self.writer.as_ref());
        check.that(
            self.writer.is_none() || self.database.url.is_none(),
            "writer",
            "with `database.url` all instances are equal; leave it out",
        );
        let is_redis = self.redis.url.as_ref().is_none_or(|url| redis::parse_redis_url(url.expose()).is_some());
        check.that(is_redis, "redis.url", "write it as redis://:PASSWORD@HOST:6379, or rediss:// for TLS");
        check.url("qdrant.url", self.qdrant.url.as_ref());
        check.url("scorer.url", self.scorer.as_ref().map(|scorer| &scorer.url));
        check.url("verifier.url", self.verifier.url.as_ref());
        let is_named = self.verifier.chat_url().is_none() || self.verifier.model.is_some();
        check.that(is_named, "verifier.model", "name the chat model that `url` serves");
        let (embedding, rerank) = (&self.embedding, &self.rerank);
        for (table, url, model) in
            [("embedding", &embedding.url, &embedding.model), ("rerank", &rerank.url, &rerank.model)]
        {
            check.url(&format!("{table}.url"), url.as_ref());
            check.that(url.is_none() || model.is_some(), &format!("{table}.model"), "name the model that `url` serves");
        }
        let remote_only = [
            ("embedding.query_prefix", embedding.query_prefix.is_some()),
            ("embedding.passage_prefix", embedding.passage_prefix.is_some()),
            ("embedding.batch_size", embedding.batch_size.is_some()),
            ("embedding.concurrency", embedding.concurrency.is_some()),
            ("embedding.dimensions", embedding.dimensions.is_some()),
        ];
        for (key, is_set) in remote_only {
            check.that(!is_set || embedding.url.is_some(), key, "this is only for a model behind `embedding.url`");
        }
    }

    fn check_numbers(&self, check: &mut Check) {
        let (limits, search) = (&self.limits, &self.search);
        let positive = [
            ("limits.request_bytes", limits.request_bytes > 0),
            ("limits.memory_bytes", limits.memory_bytes != Some(0)),
            ("limits.probe_ms", limits.probe_ms.0 > 0),
            ("limits.event_bytes", limits.event_bytes > 0),
            ("limits.answer_bytes", limits.answer_bytes > 0),
            ("limits.hold_bytes", limits.hold_bytes > 0),
            ("limits.hold_ms", limits.hold_ms.0 > 0),
            ("limits.keep_alive_ms", limits.keep_alive_ms.0 > 0),
            ("limits.client_timeout_ms", limits.client_timeout_ms.0 > 0),
            ("limits.citations_ms", limits.citations_ms.0 > 0),
            ("limits.link_ms", limits.link_ms.0 > 0),
            ("database.timeout_ms", self.database.timeout_ms.0 > 0),
            ("qdrant.shards", self.qdrant.shards != Some(0)),
            ("qdrant.replicas", self.qdrant.replicas != Some(0)),
            ("redis.timeout_ms", self.redis.timeout_ms.0 > 0),
            ("search.timeout_ms", search.timeout_ms.0 > 0),
            ("search.keyword_weight", search.keyword_weight + search.vector_weight > 0.0),
            ("rerank.depth", self.rerank.depth > 0),
            ("rerank.budget_ms", self.rerank.budget_ms.0 > 0),
            ("verifier.budget_ms", self.verifier.budget_ms.is_none_or(|budget| budget.0 > 0)),
            ("qdrant.timeout_ms", self.qdrant.timeout_ms.0 > 0),
            ("scorer.every_tokens", self.scorer.as_ref().is_none_or(|scorer| scorer.every_tokens > 0)),
            ("scorer.timeout_ms", self.scorer.as_ref().is_none_or(|scorer| scorer.timeout_ms.0 > 0)),
        ];
        for (key, holds) in positive {
            check.that(holds, key, "use a number above 0");
        }
        check.range("database.connections", self.database.connections, 3, 1000);
        check.range("database.max_lag_ms", self.database.max_lag_ms.0, 2000, u32::MAX);
        check.range("embedding.concurrency", self.embedding.concurrency.unwrap_or(1), 1, 64);
        check.range("verifier.queue", self.verifier.queue, 1, 4096);
        check.range("limits.tag_bytes", limits.tag_bytes, 32, 65_536);
        check.range("search.keyword_weight", search.keyword_weight, 0.0, 1.0);
        check.range("search.vector_weight", search.vector_weight, 0.0, 1.0);
        check.range("search.min_relevance", search.gate(), 0.0, 1.0);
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
        let helpers = [("fallback", &profile.fallback), ("summariser", &profile.summariser), ("judge", &profile.judge)];
        for (role, upstream) in helpers.iter().filter_map(|(role, at)| Some((role, at.as_ref()?.upstream.as_ref()?))) {
            let fix = format!("there is no upstream \"{upstream}\"; use one of: {known}");
            check.that(self.upstreams.contains_key(upstream), &key(&format!("{role}.upstream")), &fix);
        }
        for name in &profile.knowledge {
            check.knowledge_name(&key("knowledge"), name);
        }
        for name in profile.optional_knowledge.iter().filter(|name| *name != Profile::ANY_KNOWLEDGE) {
            check.knowledge_name(&key("optional_knowledge"), name);
        }
        let mid_stream = profile.triggers.iter().flatten().all(Trigger::is_mid_stream);
        check.that(mid_stream, &key("triggers"), Trigger::NOT_MID_STREAM);
        let has_reply = profile.not_found.as_ref().is_none_or(|reply| !reply.trim().is_empty());
        check.that(has_reply, &key("not_found"), "write the reply, or leave the key out");
        check.range(&key("max_refinements"), profile.max_refinements, 0, Profile::MAX_REFINEMENTS);
        check.range(&key("max_splices"), profile.splices(), 0, Profile::MAX_SPLICES);
        profile.top_k.inspect(|&count| check.range(&key("top_k"), count, 1, Profile::MAX_PASSAGES));
        profile.evidence_tokens.inspect(|&tokens| check.range(&key("evidence_tokens"), tokens, 64, 1_000_000));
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
        if let Some(quietest) = profile.confidence.quietest_threshold {
            let threshold = profile.confidence.threshold();
            let low_is_quiet = profile.confidence.measure.is_worse(low, high);
            let (low, high) = if low_is_quiet { (low, threshold) } else { (threshold, high) };
            check.range(&key("confidence.quietest_threshold"), quietest, low, high);
        }
        check.range(&key("confidence.min_hit_rate"), profile.confidence.min_hit_rate, 0.01, 1.0);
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

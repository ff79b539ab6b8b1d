//! Where a citation leads: to the published file, or to the proxy's own copy under a signed link.

use std::{sync::Arc, time::Duration};

use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::hmac;
use serde_json::json;

use crate::{
    clock::unix_now,
    config::{Config, Knowledge},
    index::{Store, StoreError, Viewer},
    report::{Report, Source},
    wire::fragment::{anchor, to_quote},
};

const PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

/// Writes the links for one request.
#[derive(Clone)]
pub(crate) struct Links {
    /// The address under which the client reaches the proxy.
    pub own_url: String,
    pub config: Arc<Config>,
    /// `None` if the proxy's own links need no key.
    pub signer: Option<Signer>,
}

/// A signature covers one document, its expiry and its readers, so a change of readers ends the link.
#[derive(Clone)]
pub(crate) struct Signer(hmac::Key);

/// The path under which the proxy shows a document.
pub(crate) fn own_path(knowledge: &str, document: &str) -> String {
    format!("/documents/{}", utf8_percent_encode(&format!("{knowledge}/{document}"), PATH))
}

impl Links {
    /// Gives each source that has come from a search its full link.
    pub(crate) async fn resolve(&self, store: &Arc<Store>, viewer: &Viewer, sources: &mut [Source]) {
        for source in sources.iter_mut().filter(|source| is_own(source) && source.file_id.is_none()) {
            let published =
                self.config.knowledge.get(&source.knowledge).and_then(|base| published(base, &source.document));
            source.uri = published.unwrap_or_else(|| source.uri.clone());
        }
        if let Some(signer) = self.signer.clone().filter(|_| sources.iter().any(is_own)) {
            let own = sources.iter().filter(|source| is_own(source));
            let documents: Vec<_> = own.map(|source| (source.knowledge.clone(), source.document.clone())).collect();
            let (viewer, life) = (viewer.clone(), self.config.limits.link_ms.duration());
            let sign = move |store: &Store| {
                documents.iter().map(|(base, name)| signer.sign(store, &viewer, base, name, life)).collect()
            };
            // Without a signature, a link still opens with a key.
            let queries: Vec<String> = store.search(sign).await.unwrap_or_default();
            sources
                .iter_mut()
                .filter(|source| is_own(source))
                .zip(queries)
                .for_each(|(source, query)| source.uri += &query);
        }
        for source in sources.iter_mut().filter(|source| self.has_places(source)) {
            if is_own(source) {
                source.uri.insert_str(0, self.own_url.trim_end_matches('/'));
            }
            let section = source.headings.last().map(|heading| anchor(heading)).filter(|anchor| !anchor.is_empty());
            let section = section.map(|anchor| utf8_percent_encode(&anchor, PATH).to_string());
            if let Some(place) =
                source.page.map(|page| format!("page={page}")).or(section).filter(|_| !source.uri.contains('#'))
            {
                source.uri.extend(["#", &place]);
            }
        }
    }

    /// Leads each citation's link on to the words that support its first sentence.
    pub(crate) fn lead_to_quotes(&self, report: &mut Report) {
        for citation in report.citations.iter_mut().filter(|citation| self.has_places(&citation.source)) {
            let sentence = report.sentences.iter().find(|sentence| sentence.citation == Some(citation.n));
            if let Some(quote) = sentence.and_then(|sentence| sentence.quote.as_deref()) {
                citation.source.uri = to_quote(&citation.source.uri, quote);
            }
        }
    }

    /// An outside source's link stays as it was given.
    fn has_places(&self, source: &Source) -> bool {
        !source.uri.is_empty() && !self.config.sources.contains_key(&source.knowledge)
    }
}

fn is_own(source: &Source) -> bool {
    source.uri.starts_with('/')
}

fn published(base: &Knowledge, document: &str) -> Option<String> {
    let mut url = base.base_url.clone()?;
    let stem = [".md", ".markdown", ".mdx"].into_iter().find_map(|ending| document.strip_suffix(ending));
    let name = match stem.zip(base.link_extension.as_deref()) {
        // Such sites give a folder's own page the folder's address.
        Some((stem, "/" | "")) if matches!(stem.rsplit('/').next(), Some("index" | "README")) => {
            stem[..stem.rfind('/').map_or(0, |slash| slash + 1)].into()
        }
        Some((stem, extension)) => format!("{stem}{extension}"),
        None => document.to_owned(),
    };
    url.set_path(&format!("{}/{}", url.path().trim_end_matches('/'), utf8_percent_encode(&name, PATH)));
    Some(url.into())
}

impl Signer {
    pub(crate) fn new(secret: &str) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()))
    }

    /// Whether a link's `expires` and `signature` open this document now.
    pub(crate) fn verify(
        &self,
        store: &Store,
        [knowledge, document]: [&str; 2],
        expires: u64,
        signature: &str,
    ) -> Result<bool, StoreError> {
        let Some(readers) = store.attributes.readers(&store.record, knowledge, document)? else { return Ok(false) };
        let (signed, signature) =
            (signed(knowledge, document, expires, readers), BASE64_URL_SAFE_NO_PAD.decode(signature));
        Ok(unix_now() < expires && signature.is_ok_and(|tag| hmac::verify(&self.0, signed.as_bytes(), &tag).is_ok()))
    }

    /// The query of a link, or nothing if the viewer has lost the document since the search.
    fn sign(
        &self,
        store: &Store,
        viewer: &Viewer,
        knowledge: &str,
        document: &str,
        life: Duration,
    ) -> Result<String, StoreError> {
        let readers = store.attributes.readers(&store.record, knowledge, document)?;
        let Some(readers) = readers.filter(|readers| viewer.may_read(readers.as_deref())) else {
            return Ok(String::new());
        };
        let expires = unix_now() + life.as_secs().max(1);
        let tag = hmac::sign(&self.0, signed(knowledge, document, expires, readers).as_bytes());
        Ok(format!("?expires={expires}&signature={}", BASE64_URL_SAFE_NO_PAD.encode(tag)))
    }
}

fn signed(knowledge: &str, document: &str, expires: u64, readers: Option<Vec<String>>) -> String {
    json!([knowledge, document, expires, readers]).to_string()
}

//! What one request may see of the stored documents and uploads. What it may not see looks absent.

use std::{collections::HashMap, sync::Arc};

use tokio_util::sync::CancellationToken;

use super::{app::App, keys::Grant};
use crate::{
    index::{Attachment, DocumentSet, Span, Store, StoreError, StoredDocument, Upload},
    wire::ApiError,
};

/// The store as one caller may see it. Its calls block. It caches each knowledge base's allowed documents, so it must
/// not outlive a request.
pub(super) struct CallerView<'a> {
    pub store: &'a Store,
    pub grant: &'a Grant,
    allowed: HashMap<String, Option<DocumentSet>>,
}

/// How much of an upload a request may see.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Visibility {
    Nothing,
    /// Whoever uploaded a file may still follow, relabel and delete it, when they are not among its readers.
    Entry,
    Content,
}

impl App {
    pub(super) async fn with_view<T: Send + 'static>(
        &self,
        grant: &Arc<Grant>,
        work: impl FnOnce(&mut CallerView) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let grant = Arc::clone(grant);
        Ok(self
            .engine
            .store()
            .run(move |store| work(&mut CallerView { store, grant: &grant, allowed: HashMap::new() }))
            .await?)
    }
}

impl CallerView<'_> {
    /// The documents of a knowledge base that the caller may see. `None` stands for all.
    pub(super) fn allowed(&mut self, knowledge: &str) -> Result<Option<DocumentSet>, StoreError> {
        if !self.allowed.contains_key(knowledge) {
            let (Store { attributes, record, .. }, never) = (self.store, CancellationToken::new());
            let allowed = attributes.select(record, &[knowledge.into()], &self.grant.access, &never)?;
            self.allowed.insert(knowledge.into(), allowed);
        }
        Ok(self.allowed[knowledge].clone())
    }

    /// Whether nothing in a knowledge base is hidden.
    pub(super) fn sees_all_of(&mut self, knowledge: &str) -> Result<bool, StoreError> {
        Ok(self.allowed(knowledge)?.is_none_or(|allowed| allowed.is_whole()))
    }

    pub(super) fn document(&mut self, knowledge: &str, name: &str) -> Result<Option<StoredDocument>, StoreError> {
        let (document, allowed) = (self.store.record.documents.get(knowledge, name)?, self.allowed(knowledge)?);
        Ok(document.filter(|document| allowed.is_none_or(|allowed| allowed.contains(document.id))))
    }

    /// Whether a document that an earlier request was shown has been hidden since. One that is gone has not.
    pub(super) fn has_lost(&mut self, knowledge: &str, name: &str) -> Result<bool, StoreError> {
        let Some(document) = self.store.record.documents.labelled(knowledge, name)? else { return Ok(false) };
        Ok(self.allowed(knowledge)?.is_some_and(|allowed| !allowed.contains(document.id)))
    }

    pub(super) fn attachment(&mut self, attachment: &Attachment) -> Result<Visibility, StoreError> {
        let Attachment { knowledge, file, owner, uploader, .. } = attachment;
        if self.grant.access.sees_all() {
            return Ok(Visibility::Content);
        }
        let documents = self.store.record.documents.of_origin(knowledge, file)?;
        let allowed = self.allowed(knowledge)?;
        // An upload that is being read may still have documents from an earlier reading.
        let is_readable = documents.iter().all(|&id| allowed.as_ref().is_none_or(|allowed| allowed.contains(id)))
            && (!documents.is_empty() || self.store.attributes.admits(&self.grant.access, attachment));
        Ok(if is_readable { Visibility::Content } else { self.entry_of(owner, uploader) })
    }

    pub(super) fn upload(&mut self, file: &Upload) -> Result<Visibility, StoreError> {
        if !self.grant.sees(file) {
            return Ok(Visibility::Nothing);
        }
        let own = self.entry_of(&file.owner, &file.uploader);
        let is_private = file.may_have_readers || !file.uploader.is_empty() || self.grant.access.is_filtered();
        if file.knowledge.is_empty() || self.grant.access.sees_all() {
            let is_readable = self.grant.access.sees_all() || own == Visibility::Entry || !is_private;
            return Ok(if is_readable { Visibility::Content } else { Visibility::Nothing });
        }
        let mut seen = own;
        for knowledge in file.knowledge.iter().filter(|name| own == Visibility::Entry || self.grant.knowledge.has(name))
        {
            let attachment = self.store.record.attachments.get(knowledge, &file.id)?;
            seen = seen.max(attachment.map_or(Ok(Visibility::Nothing), |attachment| self.attachment(&attachment))?);
        }
        Ok(seen)
    }

    /// Whether the request may see every attachment of a file, as it must to delete the file.
    pub(super) fn sees_every_attachment(&mut self, file: &Upload) -> Result<bool, StoreError> {
        for knowledge in &file.knowledge {
            let attachment = self.store.record.attachments.get(knowledge, &file.id)?;
            let seen = attachment.map(|attachment| self.attachment(&attachment)).transpose()?;
            if !self.grant.knowledge.has(knowledge) || seen == Some(Visibility::Nothing) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Fills a page with the items that can be seen, reading on past those that cannot.
    pub(super) fn page<T>(
        &mut self,
        span: &Span,
        read: impl Fn(&Span) -> Result<Vec<T>, StoreError>,
        id: impl Fn(&T) -> &String,
        seen: impl Fn(&mut Self, &T) -> Result<Visibility, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        let (mut page, mut rest) = (Vec::new(), span.clone());
        loop {
            let items = read(&rest)?;
            let is_last = items.len() < rest.limit;
            *if rest.is_falling { &mut rest.below } else { &mut rest.above } = items.last().map(&id).cloned();
            for item in items {
                if page.len() < span.limit && seen(self, &item)? > Visibility::Nothing {
                    page.push(item);
                }
            }
            if is_last || page.len() == span.limit {
                return Ok(page);
            }
        }
    }

    fn entry_of(&self, owner: &str, uploader: &str) -> Visibility {
        let is_own = owner == self.grant.name && uploader == self.grant.access.viewer.user().unwrap_or_default();
        if is_own { Visibility::Entry } else { Visibility::Nothing }
    }
}

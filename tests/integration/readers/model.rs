//! Random edits of documents and readers, beside a plain map of who may read what.
//!
//! Every version of a document has a word of its own in its title and in its text. After each edit, callers go down
//! every path that reads, and no word that they may not read may be in any response, or in any prompt.

use std::collections::BTreeMap;

use fastrand::Rng;
use reqwest::Method;
use serde_json::{Value, json};

use super::{KEYS, act_as};
use crate::{
    dify::{cited, marked, retrieval},
    harness::{
        Reply, Response, Rig, Site, call, column, conversation, eventually, postgres::Server, says, services::embedder,
    },
    replicas::stand_in::StandIn,
};

const EDITS: usize = 14;
const FILES: [&str; 4] = ["leave.md", "hr/pay.md", "hr/archive/pay.md", "it/vpn.md"];
const NAMES: [&str; 4] = ["ann", "bo", "group:hr", "group:it"];
/// A key, a user and groups. Only `app` can name them.
const CALLERS: [(&str, &str, &str); 5] =
    [("app", "ann", ""), ("app", "bo", "hr"), ("app", "cy", "it,hr"), ("app", "", ""), ("plain", "ann", "hr")];

type Readers = Option<Vec<&'static str>>;

#[derive(Debug, Default)]
struct Document {
    word: String,
    own: Readers,
    /// An upload's id, and the readers among its attributes.
    upload: Option<(String, Readers)>,
}

struct World {
    rig: Rig,
    settings: String,
    random: Rng,
    documents: BTreeMap<String, Document>,
    /// Of the folder `hr`.
    rule: Readers,
    versions: usize,
}

impl World {
    fn readers(&mut self) -> Readers {
        let names = self.random.choose_multiple(NAMES, 2)[..self.random.usize(..3)].to_vec();
        (self.random.u8(..4) > 0).then_some(names)
    }

    /// All are alike and link to each other, so that mentions and editions lead from one to the next.
    fn version(&mut self) -> (Document, String) {
        self.versions += 1;
        let (word, own) = (format!("zq{:03}x", self.versions), self.readers().filter(|_| self.random.bool()));
        let front =
            own.as_ref().map(|names| format!("---\nragsplice_readers: {}\n---\n", json!(names))).unwrap_or_default();
        let links = FILES.map(|file| format!("[it](/{file})")).join(" ");
        let text = format!(
            "{front}# Policy {word}\n\nParental leave has the code {word}. See {links}.\n\n## More\n\nAlso {word}."
        );
        (Document { word, own, upload: None }, text)
    }

    fn edit(&mut self) {
        act_as(&mut self.rig.proxy, "owner", "", "");
        let uploads: Vec<_> =
            self.documents.iter().filter_map(|(name, it)| Some((name.clone(), it.upload.clone()?.0))).collect();
        let labels = |readers: &Readers| {
            readers.as_ref().map_or(json!({}), |names| json!({"ragsplice_readers": names.join(",")}))
        };
        match (self.random.u8(..6), self.random.choice(uploads)) {
            (0, Some((name, id))) => {
                let readers = self.readers();
                self.rig
                    .proxy
                    .post(&format!("/v1/vector_stores/default/files/{id}"), json!({"attributes": labels(&readers)}))
                    .ok();
                self.documents.get_mut(&name).unwrap().upload = Some((id, readers));
            }
            (1, Some((name, id))) if self.random.bool() => {
                Response::to(self.rig.proxy.request(Method::DELETE, &format!("/v1/files/{id}"))).ok();
                self.documents.remove(&name);
            }
            (0..=2, _) => {
                let ((document, text), readers) = (self.version(), self.readers());
                let name = format!("{}.md", document.word);
                let id = self.rig.proxy.upload(&name, text).ok()["id"].as_str().unwrap().to_owned();
                self.rig
                    .proxy
                    .post("/v1/vector_stores/default/files", json!({"file_id": id, "attributes": labels(&readers)}))
                    .ok();
                self.rig.proxy.settled(&format!("/v1/vector_stores/default/files/{id}"));
                self.documents.insert(name, Document { upload: Some((id, readers)), ..document });
            }
            (3, _) => {
                self.rule = self.readers();
                let rule =
                    self.rule.as_ref().map(|names| format!("knowledge.default.readers = {{'hr/' = {}}}", json!(names)));
                let upstream = format!("upstreams.main.url = '{}'", self.rig.upstream.url());
                self.rig.site.configure(&format!("{upstream}\n{}{}", self.settings, rule.unwrap_or_default()));
                assert!(self.rig.proxy.reload());
            }
            _ => {
                let file = self.random.choice(FILES).unwrap();
                self.write(&[file]);
            }
        }
    }

    fn write(&mut self, files: &[&str]) {
        for file in files {
            let (document, text) = self.version();
            self.rig.site.write(&format!("docs/{file}"), text);
            self.documents.insert((*file).into(), document);
        }
        let is_read = |file: &&str| {
            self.rig.proxy.find(&self.documents[*file].word).first().is_some_and(|it| it == file)
                && self.rig.proxy.get(&format!("/documents/default/{file}")).text.contains(&self.documents[*file].word)
        };
        eventually("the files are read", || files.iter().all(is_read));
    }

    fn may_read(&self, name: &str, (key, user, groups): (&str, &str, &str)) -> bool {
        let document = &self.documents[name];
        let attached = document.upload.as_ref().and_then(|(_, readers)| readers.as_ref());
        let readers = attached.or(document.own.as_ref()).or(self.rule.as_ref().filter(|_| name.starts_with("hr/")));
        let is_named = |reader: &&str| {
            reader.strip_prefix("group:").map_or(*reader == user, |it| groups.split(',').any(|own| own == it))
        };
        readers.is_none_or(|readers| key == "app" && readers.iter().any(is_named))
    }

    /// All that a caller gets from every path, and all that the model is told on their behalf.
    fn read_everything(&self, step: usize) -> String {
        let (Rig { proxy, upstream, .. }, store) = (&self.rig, "/v1/vector_stores/default");
        let mut seen = Vec::new();
        let mut turn = |fields: Value, replies: Vec<Reply>| {
            seen.push(json!(self.rig.turn(fields, replies).chunks).to_string());
            seen.extend(upstream.requests().iter().map(|request| request.body.to_string()));
        };
        let cites = || says("Parental leave has the code [1].");
        turn(
            marked("u", &format!("run{step}")),
            vec![says("So. [RETRIEVE: more policy code]"), cites(), cites(), cites()],
        );
        for question in ["newborn absence", "Which documents do you have?", "Summarise pay.md", "Summarise the policy"]
        {
            turn(conversation(&[question]), vec![says("Noted.")]);
        }
        let reads = Reply::stream().calling(&[call("c1", "read_document", ("name", "hr/pay.md"))]);
        turn(json!({"ragsplice": {"triggers": ["tool"], "progress": true}}), vec![reads, says("Noted.")]);
        seen.push(cited(proxy, "u", &format!("run{step}")).to_string());

        upstream.script([says("Noted.")]);
        let search = json!({"type": "file_search", "vector_store_ids": ["default"]});
        let response = json!({"model": "m", "input": "parental leave", "tools": [search], "include": ["file_search_call.results"]});
        seen.push(proxy.post("/v1/responses", response).ok().to_string());
        seen.push(
            proxy
                .post(&format!("{store}/search"), json!({"query": ["policy", "newborn"], "max_num_results": 50}))
                .ok()
                .to_string(),
        );
        seen.push(proxy.post("/dify/retrieval", retrieval("default", "parental leave")).ok().to_string());
        for path in ["/ragsplice/knowledge/default", "/v1/files", &format!("{store}/files"), "/ragsplice/gaps"] {
            seen.push(proxy.get(path).ok().to_string());
        }
        let turns = proxy.get("/ragsplice/turns").ok();
        let turns = column(&turns["data"], "id").into_iter().take(24).map(|id| format!("/ragsplice/turns/{id}"));
        let own = self.documents.iter().flat_map(|(name, document)| {
            let of_upload =
                |(id, _): &(String, _)| [format!("/v1/files/{id}/content"), format!("{store}/files/{id}/content")];
            document.upload.iter().flat_map(of_upload).chain([format!("/documents/default/{name}")])
        });
        let found = turns.chain(own).map(|path| proxy.get(&path)).filter(|response| response.status != 404);
        seen.extend(found.map(|response| response.text));
        seen.concat()
    }

    fn check(&mut self, step: usize) -> usize {
        let mut hidden = 0;
        for caller in self.random.choose_multiple(CALLERS, 2) {
            act_as(&mut self.rig.proxy, caller.0, caller.1, caller.2);
            let seen = self.read_everything(step);
            let found = self
                .rig
                .proxy
                .post("/v1/vector_stores/default/search", json!({"query": "policy", "max_num_results": 50}));
            for (name, document) in &self.documents {
                let may_read = self.may_read(name, caller);
                let context = format!("step {step}: {caller:?} and {name} {document:?} under {:?}", self.rule);
                assert_eq!(seen.contains(&document.word), may_read, "{context}");
                assert_eq!(found.text.contains(&document.word), may_read, "{context}");
                hidden += usize::from(!may_read);
            }
        }
        hidden
    }
}

fn run(seed: u64, more: &str) {
    let (_embedder, embedding) = embedder("plain", 0);
    let settings = format!("{KEYS}{embedding}{more}keep_gaps_days = 1\n");
    let mut rig = Rig::at(Site::empty(), &settings);
    act_as(&mut rig.proxy, "owner", "", "");
    let mut world =
        World { rig, settings, random: Rng::with_seed(seed), documents: BTreeMap::new(), rule: None, versions: 0 };
    world.write(&FILES);
    eventually("the vectors are in", || !world.rig.proxy.find("newborn absence").is_empty());
    let step = |step| {
        world.edit();
        world.check(step)
    };
    let hidden: usize = (0..EDITS).map(step).sum();
    assert!(hidden > EDITS, "the run hid too little to show anything");
}

#[test]
fn no_text_reaches_a_caller_who_may_not_read_it_with_the_embedded_index() {
    run(1, "");
}

#[test]
fn no_text_reaches_a_caller_who_may_not_read_it_with_qdrant() {
    let qdrant = StandIn::start();
    run(2, &format!("qdrant.url = '{}'\n", qdrant.url()));
}

#[test]
fn no_text_reaches_a_caller_who_may_not_read_it_on_postgresql() {
    let server = Server::start();
    run(3, &server.settings());
}

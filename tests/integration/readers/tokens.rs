//! Tokens from an identity provider.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING as P256, EcdsaKeyPair, KeyPair},
};
use serde_json::{Value, json};

use super::{BOARD, act_as, reads_board};
use crate::harness::{Mock, Reply, Rig, assert_mentions, eventually, refusal};

struct SigningKey {
    private: EncodingKey,
    public: Value,
}

impl SigningKey {
    fn new(id: &str) -> Self {
        let pkcs8 = EcdsaKeyPair::generate_pkcs8(&P256, &SystemRandom::new()).unwrap();
        let pair = EcdsaKeyPair::from_pkcs8(&P256, pkcs8.as_ref(), &SystemRandom::new()).unwrap();
        let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
        let public = json!({"kty": "EC", "crv": "P-256", "kid": id, "x": BASE64.encode(x), "y": BASE64.encode(y)});
        Self { private: EncodingKey::from_ec_der(pkcs8.as_ref()), public }
    }

    fn sign(&self, changes: Value) -> &'static str {
        let header = Header { kid: self.public["kid"].as_str().map(String::from), ..Header::new(Algorithm::ES256) };
        jsonwebtoken::encode(&header, &claims(changes), &self.private).unwrap().leak()
    }
}

fn claims(changes: Value) -> Value {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let mut claims = json!({"iss": "https://id.test", "aud": ["rag", "other"], "exp": now + 600, "email": "ann"});
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    claims
}

fn key_set(keys: &[&Value]) -> Reply {
    Reply::json(200, &json!({"keys": keys}))
}

fn rig_with(provider: &Mock) -> Rig {
    let jwt = format!("issuer = 'https://id.test', audience = 'rag', keys_url = '{}'", provider.url());
    Rig::holding(&[BOARD], &format!("keys.staff.jwt = {{{jwt}, user_claim = 'email', groups_claim = 'realm.roles'}}"))
}

#[test]
fn a_good_token_names_its_user_and_groups_and_any_other_is_refused() {
    let (key, stranger, provider) = (SigningKey::new("a"), SigningKey::new("a"), Mock::scripted());
    let shared = json!({"kty": "oct", "kid": "s", "k": BASE64.encode("public")});
    provider.fail_with(key_set(&[&json!({"kty": "future"}), &shared, &key.public]));
    let mut rig = rig_with(&provider);
    for (changes, reads) in [
        (json!({}), true),
        (json!({"email": "bo", "realm": {"roles": ["board"]}}), true),
        (json!({"email": "bo"}), false),
    ] {
        act_as(&mut rig.proxy, key.sign(changes), "ann", "board");
        assert_eq!(reads_board(&rig, json!({"user": "ann"})), reads);
    }
    let header = Header { kid: Some("s".into()), ..Header::new(Algorithm::HS256) };
    let with_secret = jsonwebtoken::encode(&header, &claims(json!({})), &EncodingKey::from_secret(b"public")).unwrap();
    let unsigned = format!("{}.{}.", BASE64.encode(r#"{"alg":"none"}"#), BASE64.encode(claims(json!({})).to_string()));
    let bad = [
        (stranger.sign(json!({})), "not signed"),
        (with_secret.leak(), "not signed"),
        (unsigned.leak(), "wrong"),
        (key.sign(json!({"exp": 1000})), "expired"),
        (key.sign(json!({"exp": null})), "no expiry"),
        (key.sign(json!({"nbf": 1_u64 << 40})), "not valid yet"),
        (key.sign(json!({"aud": "other"})), "wrong"),
        (key.sign(json!({"aud": null})), "wrong"),
        (key.sign(json!({"iss": "https://else.test"})), "wrong"),
        (key.sign(json!({"email": null})), "names its user"),
    ];
    for (token, cause) in bad {
        rig.proxy.key = Some(token);
        assert_mentions(&rig.proxy.get("/v1/models").error(401), &[cause]);
    }
}

#[test]
fn a_token_is_refused_until_its_key_can_be_fetched_and_a_known_key_outlasts_an_outage() {
    let (old, new, provider) = (SigningKey::new("old"), SigningKey::new("new"), Mock::scripted());
    provider.script([refusal(500, "down"), key_set(&[&old.public]), key_set(&[&new.public])]);
    let mut rig = rig_with(&provider);
    rig.proxy.key = Some(old.sign(json!({})));
    assert_mentions(&rig.proxy.get("/ragsplice/status").error(503), &["cannot be checked"]);
    eventually("the first key is fetched", || rig.proxy.get("/ragsplice/status").status == 200);
    rig.proxy.key = Some(new.sign(json!({})));
    eventually("the second key is fetched", || rig.proxy.get("/ragsplice/status").status == 200);
    assert_eq!(rig.proxy.get("/ragsplice/status").ok()["user"], "ann");
    rig.proxy.key = Some(old.sign(json!({})));
    rig.proxy.get("/ragsplice/status").error(401);
}

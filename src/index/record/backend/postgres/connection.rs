//! Runs the record's SQL on one connection.

use std::{
    cell::RefCell,
    collections::HashMap,
    error::Error,
    pin::pin,
    sync::{Arc, LazyLock},
};

use bytes::BytesMut;
use futures::{StreamExt, TryStreamExt, stream};
use regex::{Captures, Regex};
use tokio_postgres::{
    Client, Statement,
    types::{FromSql, IsNull, ToSql, Type, to_sql_checked},
};

use super::{session::Session, settings::SET_UP};
use crate::index::{
    StoreError,
    record::sql::{Result, Row, Sql, Value},
};

/// The cap on prepared statements. A caller's page size is part of a statement's text, so their number has no bound.
const MAX_STATEMENTS: usize = 256;
/// How many statements are sent before the first one's answer is waited for.
const PIPELINE: usize = 64;

type Failure = Box<dyn Error + Send + Sync>;

pub(super) struct Connection {
    session: Arc<Session>,
    client: Client,
    statements: RefCell<HashMap<(String, Vec<Type>), Statement>>,
}

impl Connection {
    pub(super) fn open(session: &Arc<Session>) -> Result<Self> {
        let connection =
            Self { client: session.connect()?, session: Arc::clone(session), statements: RefCell::default() };
        connection.batch(SET_UP).map(|()| connection)
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.session.is_lost() && !self.client.is_closed()
    }

    pub(super) fn batch(&self, sql: &str) -> Result<()> {
        self.session.wait(self.client.batch_execute(sql))
    }

    pub(super) fn transaction(&self, begin: &str, work: &mut dyn FnMut(&dyn Sql) -> Result<()>) -> Result<()> {
        match self.batch(begin).and_then(|()| work(self)) {
            Ok(()) => self.batch("COMMIT"),
            Err(error) => self.batch("ROLLBACK").and(Err(error)),
        }
    }

    /// The server works out the types of nulls and lists from where they stand.
    fn prepare(&self, sql: &str, values: &[Value]) -> Result<Statement> {
        let kind = |value: &Value| match value {
            Value::Null | Value::List(_) => Type::UNKNOWN,
            Value::Integer(_) => Type::INT8,
            Value::Real(_) => Type::FLOAT8,
            Value::Text(_) => Type::TEXT,
            Value::Blob(_) => Type::BYTEA,
        };
        let (key, statements) =
            ((sql.to_owned(), values.iter().map(kind).collect()), &mut *self.statements.borrow_mut());
        if let Some(statement) = statements.get(&key) {
            return Ok(statement.clone());
        }
        if statements.len() == MAX_STATEMENTS {
            statements.clear();
        }
        let statement = self.session.wait(self.client.prepare_typed(&translate(sql), &key.1))?;
        Ok(statements.entry(key).or_insert(statement).clone())
    }
}

impl Sql for Connection {
    fn each(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(&Row) -> Result<()>) -> Result<()> {
        let mut rows = pin!(self.session.wait(self.client.query_raw(&self.prepare(sql, values)?, values))?);
        while let Some(row) = self.session.wait(rows.try_next())? {
            let values =
                (0..row.len()).map(|at| row.try_get(at).map_err(|error| StoreError::Record(error.to_string())));
            each(&Row(values.collect::<Result<_>>()?))?;
        }
        Ok(())
    }

    fn execute(&self, sql: &str, values: &[Value]) -> Result<usize> {
        Ok(self.session.wait(self.client.execute_raw(&self.prepare(sql, values)?, values))? as usize)
    }

    fn execute_many(&self, sql: &str, rows: &[Vec<Value>]) -> Result<()> {
        let statement = self.prepare(sql, &[])?;
        let sent = stream::iter(rows).map(|values| self.client.execute_raw(&statement, values)).buffered(PIPELINE);
        self.session.wait(sent.try_for_each(async |_| Ok(())))
    }
}

/// Numbers the placeholders, and spells lists in PostgreSQL's way.
fn translate(sql: &str) -> String {
    static PLACEHOLDER: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\?(\d*)").ok());
    let mut count = 0;
    let number = |found: &Captures| {
        count += 1;
        if found[1].is_empty() { format!("${count}") } else { format!("${}", &found[1]) }
    };
    PLACEHOLDER.as_ref().map(|it| it.replace_all(sql, number)).unwrap_or_default().replace("IN rarray(", "= ANY(")
}

impl ToSql for Value<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> std::result::Result<IsNull, Failure> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) => number.to_sql_checked(kind, out),
            Self::Real(number) => number.to_sql_checked(kind, out),
            // PostgreSQL's text cannot hold a zero byte.
            Self::Text(text) if text.contains('\0') => text.replace('\0', "\u{fffd}").to_sql(&Type::TEXT, out),
            Self::Text(text) => text.as_ref().to_sql(&Type::TEXT, out),
            Self::Blob(bytes) => bytes.as_ref().to_sql_checked(kind, out),
            Self::List(items) => items.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> std::result::Result<Self, Failure> {
        Ok(match *kind {
            Type::INT8 => Self::Integer(i64::from_sql(kind, raw)?),
            Type::INT4 => i32::from_sql(kind, raw)?.into(),
            Type::BOOL => bool::from_sql(kind, raw)?.into(),
            Type::FLOAT8 => f64::from_sql(kind, raw)?.into(),
            Type::BYTEA => raw.into(),
            Type::TEXT => str::from_utf8(raw)?.into(),
            _ => return Err(format!("no value is of type {kind}").into()),
        })
    }

    fn from_sql_null(_: &Type) -> std::result::Result<Self, Failure> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

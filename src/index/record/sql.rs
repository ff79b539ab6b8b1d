//! Statements, values and rows, the same for both back ends.
//!
//! The SQL is what SQLite and PostgreSQL share, with `?` or `?N` for a value and `IN rarray(?)` for a list.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

use crate::index::StoreError;

pub(crate) type Result<T> = std::result::Result<T, StoreError>;

/// A connection, within a transaction or not.
pub(crate) trait Sql {
    /// Passes on each row. `each` must not use the same connection.
    fn each(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(&Row) -> Result<()>) -> Result<()>;

    /// Gives the number of rows that it changed.
    fn execute(&self, sql: &str, values: &[Value]) -> Result<usize>;

    /// Runs one statement for each row of values, in order.
    fn execute_many(&self, sql: &str, rows: &[Vec<Value>]) -> Result<()> {
        rows.iter().try_for_each(|values| self.execute(sql, values).map(drop))
    }
}

impl dyn Sql + '_ {
    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        values: &[Value],
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, values, &mut |row| read(row).map(|row| rows.push(row))).map(|()| rows)
    }

    /// The first column of the only row, if there is one.
    pub(crate) fn value<T: FromValue>(&self, sql: &str, values: &[Value]) -> Result<Option<T>> {
        Ok(self.rows(sql, values, |row| row.get(0))?.pop())
    }

    /// A count, a sum or a highest id, which is 0 where there is nothing.
    pub(crate) fn number(&self, sql: &str, values: &[Value]) -> Result<u64> {
        Ok(self.value::<Option<u64>>(sql, values)?.flatten().unwrap_or(0))
    }

    pub(crate) fn exists(&self, sql: &str, values: &[Value]) -> Result<bool> {
        Ok(!self.rows(sql, values, |_| Ok(()))?.is_empty())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
    Blob(Cow<'a, [u8]>),
    List(Vec<Value<'a>>),
}

pub(crate) struct Row<'a>(pub Vec<Value<'a>>);

macro_rules! values {
    ($($value:expr),* $(,)?) => { &[$($crate::index::record::sql::Value::from($value)),*] };
}
pub(crate) use values;

impl<'a> Value<'a> {
    pub(crate) fn list<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub(crate) fn json(value: &impl serde::Serialize) -> Self {
        serde_json::to_string(value).unwrap_or_default().into()
    }

    pub(crate) fn to_owned(&self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Integer(number) => Value::Integer(*number),
            Self::Real(number) => Value::Real(*number),
            Self::Text(text) => Value::Text(text.to_string().into()),
            Self::Blob(bytes) => Value::Blob(bytes.to_vec().into()),
            Self::List(items) => Value::List(items.iter().map(Self::to_owned).collect()),
        }
    }
}

impl Row<'_> {
    pub(crate) fn get<T: FromValue>(&self, column: usize) -> Result<T> {
        self.0.get(column).and_then(T::from_value).ok_or_else(|| unexpected(column))
    }

    /// The first columns.
    pub(crate) fn tuple<T: FromRow>(&self) -> Result<T> {
        T::from_row(self)
    }

    pub(crate) fn text(&self, column: usize) -> Result<&str> {
        if let Some(Value::Text(text)) = self.0.get(column) { Ok(text) } else { Err(unexpected(column)) }
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(self.text(column)?).map_err(|_| unexpected(column))
    }

    pub(crate) fn to_owned(&self) -> Vec<Value<'static>> {
        self.0.iter().map(Value::to_owned).collect()
    }
}

fn unexpected(column: usize) -> StoreError {
    StoreError::Record(format!("column {column} of a row holds a value of the wrong kind"))
}

pub(crate) trait FromValue: Sized {
    fn from_value(value: &Value) -> Option<Self>;
}

pub(crate) trait FromRow: Sized {
    fn from_row(row: &Row) -> Result<Self>;
}

macro_rules! into_value {
    ($($kind:ty => |$it:ident| $value:expr;)*) => {$(
        impl<'a> From<$kind> for Value<'a> {
            fn from($it: $kind) -> Self {
                $value
            }
        }
    )*};
}

into_value! {
    u64 => |number| Self::Integer(number.cast_signed());
    usize => |number| Self::Integer(i64::try_from(number).unwrap_or(i64::MAX));
    u32 => |number| Self::Integer(number.into());
    i32 => |number| Self::Integer(number.into());
    bool => |flag| Self::Integer(flag.into());
    f64 => |number| Self::Real(number);
    &'a str => |text| Self::Text(text.into());
    &'a String => |text| Self::Text(text.into());
    String => |text| Self::Text(text.into());
    &'a [u8] => |bytes| Self::Blob(bytes.into());
    [u8; 16] => |bytes| Self::Blob(bytes.to_vec().into());
    Vec<u8> => |bytes| Self::Blob(bytes.into());
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

macro_rules! from_value {
    ($($kind:ty: $variant:ident => |$it:ident| $value:expr;)*) => {$(
        impl FromValue for $kind {
            fn from_value(value: &Value) -> Option<Self> {
                if let Value::$variant($it) = value { $value } else { None }
            }
        }
    )*};
}

from_value! {
    u64: Integer => |number| (*number).try_into().ok();
    u32: Integer => |number| (*number).try_into().ok();
    bool: Integer => |number| Some(*number != 0);
    f64: Real => |number| Some(*number);
    String: Text => |text| Some(text.to_string());
    [u8; 16]: Blob => |bytes| bytes[..].try_into().ok();
    Vec<u8>: Blob => |bytes| Some(bytes.to_vec());
    Vec<f32>: Blob => |bytes| Some(bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect());
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Option<Self> {
        if *value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}

macro_rules! from_row {
    ($(($($kind:ident $column:literal),*))*) => {$(
        impl<$($kind: FromValue),*> FromRow for ($($kind,)*) {
            fn from_row(row: &Row) -> Result<Self> {
                Ok(($(row.get($column)?,)*))
            }
        }
    )*};
}

from_row! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

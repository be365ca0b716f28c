//! Typed values in and out of a table's columns, one after another.

use std::fmt::Display;
use std::str::FromStr;

use jiff::Timestamp;
use rusqlite::types::{FromSql, FromSqlResult, Type, Value, ValueRef};
use rusqlite::{Connection, Error, Result, Row};

use crate::text::Name;

pub fn nanoseconds(at: Timestamp) -> i64 {
    at.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

#[derive(Default)]
pub struct Writer(Vec<Value>);

impl Writer {
    pub fn value(&mut self, value: impl Into<Value>) -> &mut Self {
        self.0.push(value.into());
        self
    }

    pub fn text(&mut self, value: Option<impl Display>) -> &mut Self {
        self.value(value.map(|value| value.to_string()))
    }

    pub fn count(&mut self, value: Option<u64>) -> &mut Self {
        self.value(value.map(u64::cast_signed))
    }

    pub fn replace_into(&self, table: &str, connection: &Connection) -> Result<()> {
        let statement = format!("REPLACE INTO {table} VALUES (?{})", ",?".repeat(self.0.len() - 1));
        connection.prepare_cached(&statement)?.execute(rusqlite::params_from_iter(&self.0)).map(drop)
    }
}

impl FromSql for Name {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str().map(Self::from)
    }
}

pub struct Reader<'a> {
    pub row: &'a Row<'a>,
    pub next: usize,
}

impl Reader<'_> {
    pub fn value<T: FromSql>(&mut self) -> Result<T> {
        self.next += 1;
        self.row.get(self.next - 1)
    }

    pub fn parsed<T: FromStr>(&mut self) -> Result<Option<T>> {
        let invalid = Error::InvalidColumnType(self.next, "text".into(), Type::Text);
        self.value::<Option<String>>()?.map(|text| text.parse().map_err(|_| invalid)).transpose()
    }

    pub fn count(&mut self) -> Result<Option<u64>> {
        Ok(self.value::<Option<i64>>()?.map(i64::cast_unsigned))
    }

    pub fn time(&mut self) -> Result<Timestamp> {
        Ok(Timestamp::from_nanosecond(self.value::<i64>()?.into()).unwrap_or_default())
    }
}

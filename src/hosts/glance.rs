//! Looks at the two ends of a record, so that most lines need no parsing.

/// False if the line stops inside a string that holds JSON.
pub fn ends_outside_string(line: &[u8]) -> bool {
    memchr::memrchr(b'"', line).is_some_and(|at| !line[..at].ends_with(b"\\"))
}

/// Steps over the short scalar members that lead an object, and gives up at anything else.
#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    pub fn of(line: &'a [u8]) -> Option<Self> {
        let mut fields = Self(line);
        fields.enter()?;
        Some(fields)
    }

    /// Enters the object that leads the array called `key`.
    pub fn first_item(&mut self, key: &[u8]) -> Option<()> {
        self.seek(key)?;
        self.eat(b'[')?;
        self.enter()
    }

    fn enter(&mut self) -> Option<()> {
        self.eat(b'{')
    }

    pub fn object(&mut self, key: &[u8]) -> Option<()> {
        self.seek(key)?;
        self.enter()
    }

    pub fn string(&mut self, key: &[u8]) -> Option<&'a [u8]> {
        self.seek(key)?;
        let value = self.quoted()?;
        self.eat(b',');
        Some(value)
    }

    /// The next member, if it is this one.
    pub fn number(&mut self, key: &[u8]) -> Option<u64> {
        let mut ahead = Self(self.0);
        ahead.quoted().filter(|found| *found == key)?;
        ahead.eat(b':')?;
        let (digits, rest) = ahead.0.split_at(memchr::memchr(b',', ahead.0)?);
        let number = str::from_utf8(digits.trim_ascii()).ok()?.parse().ok()?;
        self.0 = &rest[1..];
        Some(number)
    }

    fn seek(&mut self, key: &[u8]) -> Option<()> {
        loop {
            let found = self.quoted()?;
            self.eat(b':')?;
            if found == key {
                return Some(());
            }
            if self.quoted().is_none() {
                self.0 = &self.0[self.0.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count()..];
            }
            self.eat(b',')?;
        }
    }

    fn quoted(&mut self) -> Option<&'a [u8]> {
        self.eat(b'"')?;
        let (text, rest) = self.0.split_at(memchr::memchr2(b'"', b'\\', self.0)?);
        self.0 = rest.strip_prefix(b"\"").unwrap_or_default();
        if self.0.is_empty() { None } else { Some(text) }
    }

    fn eat(&mut self, byte: u8) -> Option<()> {
        self.0 = self.0.trim_ascii_start();
        self.0 = self.0.strip_prefix(&[byte])?;
        Some(())
    }
}

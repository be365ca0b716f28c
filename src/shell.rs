//! Splits a shell script into the commands that it would run. Nothing is ever run.
//!
//! It follows quotes, comments, here-documents, command substitutions, variables that the script
//! itself sets, and wrappers such as `env` and `sh -c`. Control flow is passed over: every command
//! counts, whether or not its branch would be taken.

use std::collections::{BTreeMap, BTreeSet};

/// How deeply substitutions and wrapped scripts are followed.
const DEPTH_LIMIT: usize = 16;
/// A longer value is content, and copying it into every later word could grow without bound.
const VARIABLE_LIMIT: usize = 4096;
const KEYWORDS: [&str; 10] = ["if", "then", "else", "elif", "while", "until", "do", "!", "{", "time"];
const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "ksh"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word {
    /// Without its quotes. An expansion whose value is unknown stays as written.
    pub text: String,
    /// False if it holds such an expansion.
    pub is_literal: bool,
}

/// One simple command.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// The program and its arguments, without assignments, redirections or `env`.
    pub words: Vec<Word>,
    /// The variables that the script exports to it.
    pub environment: BTreeMap<String, Word>,
    /// The variables that the script takes out of its environment.
    pub unset: BTreeSet<String>,
    /// The argument of the last `cd` before it.
    pub directory: Option<Word>,
    /// Its last word opens a quote that nothing closes, so a shell would not run it.
    pub has_open_quote: bool,
    /// What it prints goes to the next command.
    pub is_piped: bool,
    /// What it prints goes to a file or into a substitution.
    pub is_redirected: bool,
}

impl Word {
    fn is_flag(&self, flag: &str) -> bool {
        self.text.strip_prefix(flag).is_some_and(|rest| rest.is_empty() || rest.starts_with('='))
    }
}

impl Command {
    /// The index of the first word of `phrase`, such as `["quota", "should-run"]`.
    pub fn position(&self, phrase: &[&str]) -> Option<usize> {
        self.words.windows(phrase.len()).position(|words| words.iter().map(|word| &word.text).eq(phrase))
    }

    /// Whether `flag` is given, with or without a value.
    pub fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word.is_flag(flag))
    }

    /// The last value given for `flag`, as `--flag value` or `--flag=value`.
    pub fn value(&self, flag: &str) -> Option<Word> {
        let at = self.words.iter().rposition(|word| word.is_flag(flag))?;
        match self.words[at].text.split_once('=') {
            Some((_, value)) => Some(Word { text: value.to_owned(), is_literal: self.words[at].is_literal }),
            None => self.words.get(at + 1).cloned(),
        }
    }

    /// The value of `flag`, if the script alone says what it is.
    pub fn literal(&self, flag: &str) -> Option<String> {
        self.value(flag).filter(|word| word.is_literal).map(|word| word.text)
    }

    /// Without its directory.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", base_name)
    }

    pub fn texts(&self) -> Vec<String> {
        self.words.iter().map(|word| word.text.clone()).collect()
    }
}

/// The commands of `script`, in the order in which they would start. An open quote ends with the text.
pub fn commands(script: &str) -> Vec<Command> {
    let mut parser = Parser { rest: script, ..Parser::default() };
    parser.list(None);
    parser.commands
}

/// Like [`commands`], but `sh -c SCRIPT` stays one command, for a caller that looks into SCRIPT itself.
pub fn outer_commands(script: &str) -> Vec<Command> {
    let mut parser = Parser { rest: script, keeps_wrappers: true, ..Parser::default() };
    parser.list(None);
    parser.commands
}

#[derive(Clone, Default)]
struct Scope {
    variables: BTreeMap<String, Word>,
    /// What each later command starts from.
    inherited: Command,
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a str,
    scope: Scope,
    depth: usize,
    /// The end markers of here-documents that begin after this line.
    documents: Vec<String>,
    has_open_quote: bool,
    /// Of the command that is being read.
    is_redirected: bool,
    keeps_wrappers: bool,
    commands: Vec<Command>,
}

impl Parser<'_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, start: &str) -> bool {
        let found = self.rest.starts_with(start);
        if found {
            self.rest = &self.rest[start.len()..];
        }
        found
    }

    /// Reads commands up to `closer`, or to the end.
    fn list(&mut self, closer: Option<char>) {
        let (mut words, mut groups) = (Vec::new(), 0_usize);
        while let Some(c) = self.rest.chars().next() {
            match c {
                _ if Some(c) == closer && groups == 0 => break,
                ' ' | '\t' | '\r' => self.rest = &self.rest[1..],
                '\\' if self.eat("\\\n") || self.eat("\\\r\n") => {}
                '#' => self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..],
                '<' if let Some(word) = self.placeholder() => words.push(word),
                _ if self.redirection(closer) => {}
                ';' | '&' | '|' | '(' | ')' | '\n' => {
                    self.rest = &self.rest[1..];
                    let is_piped = c == '|' && !self.eat("|");
                    self.finish(std::mem::take(&mut words), is_piped);
                    match c {
                        '(' => groups += 1,
                        ')' => groups = groups.saturating_sub(1),
                        '\n' => self.skip_documents(),
                        _ => {}
                    }
                }
                _ => words.push(self.word(if groups == 0 { closer } else { None })),
            }
        }
        self.next();
        self.finish(words, false);
    }

    /// Passes over a redirection and its target, if one comes next.
    fn redirection(&mut self, closer: Option<char>) -> bool {
        let operator = self.rest.strip_prefix(|c: char| c.is_ascii_digit() || c == '&').unwrap_or(self.rest);
        if !operator.starts_with(['<', '>']) {
            return false;
        }
        let is_of_output = self.rest.trim_start_matches(['1', '&']).starts_with('>');
        self.is_redirected |= is_of_output && !operator.starts_with(">&");
        let is_document = operator.starts_with("<<") && !operator.starts_with("<<<");
        self.rest = operator.trim_start_matches(['<', '>', '&', '|', '-']).trim_start_matches([' ', '\t']);
        let target = self.word(closer);
        if is_document {
            self.documents.push(target.text);
        }
        true
    }

    fn skip_documents(&mut self) {
        for marker in std::mem::take(&mut self.documents) {
            while !self.rest.is_empty() {
                let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
                self.rest = rest;
                if line.trim() == marker {
                    break;
                }
            }
        }
    }

    fn word(&mut self, closer: Option<char>) -> Word {
        let mut word = Word { text: String::new(), is_literal: true };
        let mut is_quoted = false;
        while let Some(c) = self.rest.chars().next() {
            if !is_quoted && (Some(c) == closer || " \t\r\n;&|()<>".contains(c)) {
                break;
            }
            let from = self.rest;
            self.next();
            match c {
                '"' => is_quoted = !is_quoted,
                '\'' if !is_quoted => {
                    self.has_open_quote |= !self.rest.contains('\'');
                    let (quoted, rest) = self.rest.split_once('\'').unwrap_or((self.rest, ""));
                    word.text.push_str(quoted);
                    self.rest = rest;
                }
                '\\' => match self.next() {
                    Some('\n') | None => {}
                    Some(c) if is_quoted && !"$`\"\\".contains(c) => word.text.extend(['\\', c]),
                    Some(c) => word.text.push(c),
                },
                '$' | '`' => match self.expansion(c) {
                    Some(value) => word.text.push_str(&value),
                    None => {
                        word.text.push_str(&from[..from.len() - self.rest.len()]);
                        word.is_literal = false;
                    }
                },
                _ => word.text.push(c),
            }
        }
        self.has_open_quote |= is_quoted;
        word
    }

    /// Reads a blank such as `<pointer>` in a command that was printed for someone to complete.
    fn placeholder(&mut self) -> Option<Word> {
        let inside = self.rest.strip_prefix('<')?;
        let after_name = inside.trim_start_matches(|c| is_name_character(c) || c == '-');
        let rest = after_name.strip_prefix('>')?;
        if after_name.len() == inside.len() || rest.starts_with(|c: char| !c.is_whitespace() && c != '`') {
            return None;
        }
        let text = self.rest[..self.rest.len() - rest.len()].to_owned();
        self.rest = rest;
        Some(Word { text, is_literal: false })
    }

    /// Reads what follows `$` or a backquote. `None` if only a running shell knows its value.
    fn expansion(&mut self, opener: char) -> Option<String> {
        if opener == '`' || self.eat("(") {
            if self.depth < DEPTH_LIMIT {
                self.depth += 1;
                let (first, is_redirected) = (self.commands.len(), std::mem::take(&mut self.is_redirected));
                self.list(Some(if opener == '`' { '`' } else { ')' }));
                self.commands[first..].iter_mut().for_each(|command| command.is_redirected = true);
                (self.depth, self.is_redirected) = (self.depth - 1, is_redirected);
            }
            return None;
        }
        let is_braced = self.eat("{");
        let rest = self.rest.trim_start_matches(is_name_character);
        let name = &self.rest[..self.rest.len() - rest.len()];
        let (modifier, after) = if is_braced { rest.split_once('}').unwrap_or((rest, "")) } else { ("", rest) };
        self.rest = after;
        // These only say what happens when the variable is not set.
        let keeps_value = modifier.is_empty() || modifier.trim_start_matches(':').starts_with(['?', '-', '=']);
        let value = self.scope.variables.get(name).filter(|value| keeps_value && value.is_literal)?;
        (value.text.len() <= VARIABLE_LIMIT).then(|| value.text.clone())
    }

    fn finish(&mut self, words: Vec<Word>, is_piped: bool) {
        let is_redirected = std::mem::take(&mut self.is_redirected);
        if words.is_empty() {
            return;
        }
        let mut command = self.scope.inherited.clone();
        command.has_open_quote |= self.has_open_quote;
        command.is_piped |= is_piped;
        command.is_redirected |= is_redirected;
        let mut words = words.into_iter().skip_while(|word| KEYWORDS.contains(&word.text.as_str())).peekable();
        let (mut assigned, mut is_under_env) = (Vec::new(), false);
        while let Some(word) = words.peek().cloned() {
            if let Some(assignment) = assignment(&word) {
                assigned.push(assignment);
            } else if base_name(&word) == "env" {
                is_under_env = true;
            } else if is_under_env && matches!(word.text.as_str(), "-u" | "--unset") {
                words.next();
                command.unset.extend(words.peek().map(|name| name.text.clone()));
            } else if is_under_env && word.text.starts_with('-') {
                let name = word.text.strip_prefix("--unset=").or_else(|| word.text.strip_prefix("-u"));
                command.unset.extend(name.map(str::to_owned));
            } else {
                break;
            }
            words.next();
        }
        command.words = words.collect();
        if command.words.is_empty() {
            self.scope.variables.extend(assigned);
            return;
        }
        command.environment.extend(assigned);
        self.run(command);
    }

    /// Applies a built-in command to the scope, opens a wrapped script, or records the command.
    fn run(&mut self, command: Command) {
        let (program, arguments) = (command.program(), &command.words[1..]);
        let Scope { variables, inherited } = &mut self.scope;
        match program {
            "cd" => inherited.directory = arguments.last().cloned(),
            "unset" => {
                for name in arguments {
                    variables.remove(&name.text);
                    inherited.environment.remove(&name.text);
                    inherited.unset.insert(name.text.clone());
                }
            }
            "export" => {
                for word in arguments {
                    let earlier = || Some((word.text.clone(), variables.get(&word.text)?.clone()));
                    if let Some((name, value)) = assignment(word).or_else(earlier) {
                        inherited.unset.remove(&name);
                        inherited.environment.insert(name.clone(), value.clone());
                        variables.insert(name, value);
                    }
                }
            }
            _ => match wrapped_script(&command) {
                Some(script) if !self.keeps_wrappers && self.depth < DEPTH_LIMIT => {
                    let inherited = Command { words: Vec::new(), ..command.clone() };
                    let scope = Scope { variables: inherited.environment.clone(), inherited };
                    let mut inner = Parser { rest: script, scope, depth: self.depth + 1, ..Parser::default() };
                    inner.list(None);
                    self.commands.append(&mut inner.commands);
                }
                _ => self.commands.push(command),
            },
        }
    }
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn base_name(word: &Word) -> &str {
    word.text.rsplit('/').next().unwrap_or_default()
}

fn assignment(word: &Word) -> Option<(String, Word)> {
    let (name, value) = word.text.split_once('=')?;
    let is_name = !name.is_empty() && name.chars().all(is_name_character);
    is_name.then(|| (name.to_owned(), Word { text: value.to_owned(), is_literal: word.is_literal }))
}

/// The script of `bash -lc SCRIPT`, also behind a program such as `timeout`.
fn wrapped_script(command: &Command) -> Option<&str> {
    let shell = command.words.iter().position(|word| SHELLS.contains(&base_name(word)))?;
    let is_script_flag = |word: &Word| word.text.starts_with('-') && word.text.ends_with('c');
    let flag = command.words[shell..].iter().position(is_script_flag)?;
    Some(&command.words.get(shell + flag + 1)?.text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(script: &str) -> Vec<String> {
        commands(script).iter().map(|command| command.texts().join("|")).collect()
    }

    #[test]
    fn commands_end_where_a_shell_ends_them() {
        assert_eq!(texts("a 'b c' \"d\\\"e\" f\\ g && h 2>&1 | i >out; j \\\n k"), ["a|b c|d\"e|f g", "h", "i", "j|k"]);
        assert_eq!(texts("if x=$(a \"$(b)\"); then (c `d`); fi"), ["b", "a|$(b)", "d", "c|`d`", "fi"]);
    }

    #[test]
    fn comments_and_here_documents_run_nothing() {
        assert_eq!(texts("# a --off\nb c#d # e\ncat <<'END' >f\ng\nEND\nh"), ["b|c#d", "cat", "h"]);
    }

    #[test]
    fn a_variable_is_known_only_if_the_script_sets_it_to_plain_text() {
        let script = "T=09:30; U=$(date)\nrun --a \"${T:?}\" --b=$U --c $HOME/x --d '$T'";
        let command = commands(script).pop().unwrap();
        let values = ["--a", "--b", "--c", "--d"].map(|flag| command.literal(flag));
        assert_eq!(values, [Some("09:30".into()), None, None, Some("$T".into())]);
        assert_eq!(command.value("--c").unwrap().text, "$HOME/x");
    }

    #[test]
    fn wrappers_pass_on_their_environment_and_directory() {
        let command = commands("cd app; export A=1; B=2; env -u C D=4 /bin/bash -lc 'E=5 run $A'").pop().unwrap();
        assert_eq!(command.texts(), ["run", "1"]);
        assert!(command.environment.keys().eq(["A", "D", "E"]) && command.unset.contains("C"));
        assert_eq!(command.directory.unwrap().text, "app");
    }

    #[test]
    fn a_placeholder_is_a_word_and_an_open_quote_is_noted() {
        assert_eq!(texts("a --b <the-value> c <in >out"), ["a|--b|<the-value>|c"]);
        let are_open = |script| commands(script).iter().map(|it| it.has_open_quote).collect::<Vec<_>>();
        assert_eq!([are_open("a 'b'; c 'd"), are_open("a \"b\"; c \"d")], [[false, true]; 2]);
    }

    #[test]
    fn any_text_is_split_without_a_panic() {
        let pieces =
            ["$(", ")", "`", "\"", "'", "\\", "${", "}", "<<", "\n", " ", "宽", "a=", "sh -c ", "2>", "#", "&"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..20_000 {
            let script: String = (0..random.usize(..16)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(commands(&script).iter().all(|command| !command.words.is_empty()), "{script}");
        }
    }
}

//! Whether a group's matcher lets a hook run on every occasion that LoopX needs.

use regex::Regex;

use super::HookEvent;

/// The occasions of one event on which a hook does not run.
#[derive(Clone, Debug)]
pub(super) struct Coverage {
    pub matcher: String,
    pub missed: Vec<&'static str>,
    /// False if it is not a regular expression, so that Codex skips the group.
    pub is_valid: bool,
}

impl Coverage {
    pub fn of(event: HookEvent, matcher: Option<&str>) -> Self {
        let matcher = matcher.unwrap_or_default();
        let mut missed = occasions(event).to_vec();
        let mut is_valid = true;
        if missed.is_empty() || matches!(matcher, "" | "*") {
            missed.clear();
        } else if matcher.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '|')) {
            missed.retain(|occasion| !matcher.split('|').any(|name| name == *occasion));
        } else if let Ok(pattern) = Regex::new(matcher) {
            missed.retain(|occasion| !pattern.is_match(occasion));
        } else {
            is_valid = false;
        }
        Self { matcher: matcher.to_owned(), missed, is_valid }
    }
}

/// What Codex tries the matcher on, as far as LoopX needs it.
fn occasions(event: HookEvent) -> &'static [&'static str] {
    match event {
        HookEvent::SessionStart => &["startup", "resume", "clear", "compact", "fork"],
        HookEvent::PreCompact | HookEvent::PostCompact => &["manual", "auto"],
        HookEvent::PostToolUse => &["Bash"],
        HookEvent::Interrupt => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_exact_and_expressions_are_not_anchored() {
        let fits = |matcher| Coverage::of(HookEvent::PostToolUse, Some(matcher)).missed.is_empty();
        for matcher in ["", "*", "Bash", "Edit|Bash", "^Bash$", "as.", "(?i)bash"] {
            assert!(fits(matcher), "{matcher}");
        }
        for matcher in ["Bas", "bash", "exec_command", "^Edit$", "(Bash"] {
            assert!(!fits(matcher), "{matcher}");
        }
        assert!(Coverage::of(HookEvent::Interrupt, Some("(")).is_valid);
    }
}

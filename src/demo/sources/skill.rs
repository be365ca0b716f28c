use std::path::Path;

use serde_json::json;

use super::write_file;

const ENTRY: &str = "\
---
name: Release
description: Ship, patch or withdraw a version of the ledger exporter.
---
# Release

Load `ship` for a planned version, `hotfix` for an urgent one and `withdraw` to take one back.
";

const GUIDE: &str = "\
# Release guide

## Ground rules
Release from `main` only, and never during the month-end close.
A published tag is never moved.

## Checks
Every check runs on the commit that will be tagged.

### Totals
Export last month's ledger and compare each account's total with the books.
A difference of one cent blocks the release.

### Schema
Read the export with the previous version's importer. New columns go last.

## Publishing
1. Write the changelog entry.
2. Tag the commit and push the tag.
3. Watch the first scheduled export finish.

```sh
# Publishing by hand, if the pipeline is down
make dist && make upload
```

## Taking a version back
Point the scheduler at the previous tag, then export the affected days again.
";

const HOTFIX: &str = "\
# Hotfix

Branch from the latest tag and carry over the one commit that is needed.
The totals check is the only one that may not be skipped.
";

pub fn write(folder: &Path) -> std::io::Result<()> {
    let guide = "References/Guide.md";
    let manifest = json!({
        "version": 1,
        "required": ["rules"],
        "bundles": {"ship": ["checks", "publishing"], "hotfix": ["urgent", "publishing"], "withdraw": ["rollback"]},
        "sections": {
            "rules": {"file": guide, "heading": "Ground rules"},
            "checks": {"file": guide, "heading": "Checks"},
            "checks-intro": {"file": guide, "heading": "Checks", "bodyOnly": true},
            "totals": {"file": guide, "heading": "Totals", "requires": ["checks-intro"]},
            "publishing": {"file": guide, "heading": "Publishing", "requires": ["totals"]},
            "urgent": {"file": "Intents/Hotfix.md"},
            // The guide has since renamed this heading.
            "rollback": {"file": guide, "heading": "Rollback"},
        },
    });
    let manifest = format!("{manifest:#}\n");
    let files = [("SKILL.md", ENTRY), (guide, GUIDE), ("Intents/Hotfix.md", HOTFIX), ("Context.json", &manifest)];
    for (name, text) in files {
        write_file(&folder.join(name), text)?;
    }
    Ok(())
}

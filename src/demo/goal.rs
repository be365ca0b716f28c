//! The invented projects that the demo's agents work on.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    LedgerExport,
    SearchIndex,
    PhotoSync,
    DocsSite,
    /// Its agents run LoopX 2.1.1, which prints whole packets.
    InvoiceMailer,
}

/// What a goal's packets are written from.
pub(super) struct GoalText {
    pub id: &'static str,
    pub title: &'static str,
    pub purpose: &'static str,
    /// Each has its own outcome, requirements and todos.
    pub parts: [&'static str; 7],
    /// The requirement that the owner adds along the way.
    pub added_requirement: &'static str,
}

impl Goal {
    /// Those whose LoopX has context delivery.
    pub const ALL: [Self; 4] = [Self::LedgerExport, Self::SearchIndex, Self::PhotoSync, Self::DocsSite];

    pub(super) fn has_delivery(self) -> bool {
        self != Self::InvoiceMailer
    }

    pub fn id(self) -> &'static str {
        self.text().id
    }

    pub(super) fn text(self) -> &'static GoalText {
        match self {
            Self::LedgerExport => &GoalText {
                id: "ledger-export",
                title: "Month-end export for the accountants (demo)",
                purpose: "Replace the fixed-width month-end file with CSV that the accountants can open as it is. \
                          财务同事需要直接用表格软件打开，中文科目名称不能乱码。",
                parts: [
                    "CSV writer",
                    "currency rounding",
                    "account mapping",
                    "period lock",
                    "upload job",
                    "audit trail",
                    "totals check",
                ],
                added_requirement: "Refunds appear as negative amounts on their own rows, never netted against a sale. \
                               退款必须单独成行。",
            },
            Self::SearchIndex => &GoalText {
                id: "search-index",
                title: "Rebuild search without downtime (demo)",
                purpose: "Move product search to the new index while the old one keeps answering. \
                          切换期间搜索不能中断，中文分词结果要与旧版一致。",
                parts: [
                    "tokenizer",
                    "backfill",
                    "dual write",
                    "ranking check",
                    "alias switch",
                    "query cache",
                    "synonym list",
                ],
                added_requirement: "A query of two Chinese characters finds the same products as before. 两个字的查询也要命中。",
            },
            Self::PhotoSync => &GoalText {
                id: "photo-sync",
                title: "Resumable photo uploads (demo)",
                purpose: "Let an upload that loses its connection carry on from where it stopped. \
                          网络中断后应当续传，而不是从头再来。",
                parts: [
                    "chunker",
                    "retry queue",
                    "duplicate check",
                    "thumbnailer",
                    "quota meter",
                    "progress bar",
                    "battery saver",
                ],
                added_requirement: "Location tags are removed before a photo leaves the device. 上传前去除位置信息。",
            },
            Self::InvoiceMailer => &GoalText {
                id: "invoice-mailer",
                title: "Invoices by mail, on time (demo)",
                purpose: "Send each invoice once, on its due date, and notice when it bounces. 每张发票只发送一次。",
                parts: [
                    "template",
                    "send queue",
                    "bounce reader",
                    "reminder",
                    "attachment",
                    "address check",
                    "opt-out",
                ],
                added_requirement: "No reminder is sent on a public holiday. 节假日不发送催款提醒。",
            },
            Self::DocsSite => &GoalText {
                id: "docs-site",
                title: "A handbook in two languages (demo)",
                purpose: "Publish the handbook in English and Chinese from one source. 两种语言的页面必须同步更新。",
                parts: [
                    "glossary",
                    "link checker",
                    "language switch",
                    "code samples",
                    "site search",
                    "PDF build",
                    "redirect map",
                ],
                added_requirement: "A page with no translation says so, and links to the original. 未翻译的页面要注明。",
            },
        }
    }
}

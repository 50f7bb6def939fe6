//! An alert as JSON that a chat shows as plain text.

use std::sync::LazyLock;

use fitstream_core::model::Text;
use fitstream_core::model::wording::is_active;
use fitstream_core::tables::AlertRow;
use itertools::Itertools;
use regex::Regex;
use serde::Serialize;

use crate::explorer::PublicUrl;

/// In this order.
static DEFUSALS: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
    [
        (r"[a-zA-Z0-9+.-]*://[^\s”]*", "(link)"),
        // Chats make a link of a bare domain, too.
        (r"\b[.。](\p{Latin}{2}|\p{Cyrillic}{2})", "[.]$1"),
        ("[@＠]", "(at)"),
        (r"\]\(", "] ("),
        ("<", "‹"),
        (">", "›"),
    ]
    .map(|(pattern, stand_in)| (Regex::new(pattern).expect("the pattern is valid"), stand_in))
});

/// Slack's incoming webhooks read the first four fields, and pass over the rest.
#[derive(Serialize)]
struct Message {
    text: String,
    mrkdwn: bool,
    unfurl_links: bool,
    unfurl_media: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    link: Option<String>,
    #[serde(flatten)]
    alert: AlertRow,
}

/// Without anything that Slack, Mattermost or Discord would take for a mention or a link.
fn harmless(text: &str) -> Text {
    let visible = text.replace(is_active, " ");
    DEFUSALS.iter().fold(visible, |text, (pattern, stand_in)| pattern.replace_all(&text, *stand_in).into_owned()).into()
}

pub fn encode(alert: &AlertRow, explorer: Option<&PublicUrl>) -> Vec<u8> {
    let link = explorer.map(|url| url.link_to(alert).to_string());
    let alert = AlertRow {
        group_key: harmless(&alert.group_key),
        entity: alert.entity.as_deref().map(harmless),
        summary: harmless(&alert.summary),
        label: harmless(&alert.label),
        features: alert.features.iter().map(|it| harmless(it)).collect(),
        headline_id: alert.headline_id.as_deref().map(harmless),
        ..alert.clone()
    };
    let group = if alert.group_key.is_empty() { String::new() } else { format!("[{}] ", alert.group_key) };
    let text = [format!("{group}{}", alert.summary)].iter().chain(&link).join("\n").replace('&', "&amp;");
    let message = Message { text, mrkdwn: false, unfurl_links: false, unfurl_media: false, link, alert };
    serde_json::to_vec(&message).expect("an alert is plain data")
}

#[cfg(test)]
mod tests {
    use super::harmless;

    #[test]
    fn mentions_and_links_become_text() {
        for (text, shown) in [
            ("<!channel> <@U1> @everyone", "‹!channel› ‹(at)U1› (at)everyone"),
            ("see HTTPS://example.org/a?b”", "see (link)”"),
            ("[here](//example.org) or www.example.org", "[here] (//example[.]org) or www[.]example[.]org"),
            ("[here]https://x", "[here] (link)"),
            ("3.5 km. The U.S. says so.", "3.5 km. The U.S. says so."),
        ] {
            assert_eq!(harmless(text), shown);
        }
    }
}

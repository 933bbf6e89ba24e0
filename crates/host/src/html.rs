//! `dsh.html`: text and Markdown as HTML that can hold no markup of the writer's own, and pages as Markdown.

mod page;

use dsh_runtime::{Failure, blocking};
use mlua::{Lua, LuaString, Table};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, html};

pub fn register(lua: &Lua) -> mlua::Result<Table> {
    let escape = |_: &Lua, text: LuaString| {
        let mut escaped = String::new();
        pulldown_cmark_escape::escape_html(&mut escaped, &text.to_string_lossy())
            .map_err(mlua::Error::external)?;
        Ok(escaped)
    };
    let from_markdown = |_: &Lua, text: LuaString| {
        let (text, mut page) = (text.to_string_lossy(), String::new());
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
        html::push_html(&mut page, Parser::new_ext(&text, options).map(defuse));
        Ok(page)
    };
    let to_markdown = |_, (html, url): (String, Option<String>)| async move {
        let converted =
            blocking(move || page::to_markdown(&html, url.and_then(|url| url.parse().ok()))).await?;
        Ok(converted.map_err(|error| Failure::new("INVALID_HTML", error)))
    };
    lua.create_table_from([
        ("to_markdown", lua.create_async_function(to_markdown)?),
        ("escape", lua.create_function(escape)?),
        ("from_markdown", lua.create_function(from_markdown)?),
    ])
}

/// HTML is shown as code, an image becomes a link so that nothing is fetched, and only web links lead anywhere.
fn defuse(event: Event) -> Event {
    match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        Event::Start(
            Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
        ) => {
            let is_web = dest_url.starts_with("https://") || dest_url.starts_with("http://");
            Event::Start(Tag::Link {
                link_type,
                dest_url: if is_web { dest_url } else { "#".into() },
                title,
                id,
            })
        }
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        other => other,
    }
}

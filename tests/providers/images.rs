//! Images: checked before they enter a history, and never able to end a session.

use std::io::Cursor;

use super::wires::{Api, Item};
use super::*;

for_every_format!(images_of_parallel_calls_reach_the_model, refused_images_give_way_to_a_note);

pub fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image::GrayImage::new(width, height).write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn look(names: impl IntoIterator<Item = impl ToString>) -> Reply {
    names.into_iter().fold(Reply::default(), |reply, name| {
        reply.call("read_image", json!({ "file_path": name.to_string() }))
    })
}

fn images(api: Api, request: &Request) -> Vec<Item> {
    api.history(request).into_iter().filter(|item| matches!(item, Item::Image(..))).collect()
}

fn sent(bytes: &[u8]) -> Item {
    Item::Image("image/png".into(), BASE64_STANDARD.encode(bytes))
}

fn images_of_parallel_calls_reach_the_model(api: Api) {
    let project = project(api, [look(["a.png", "really-a-png.jpg"]), say("seen")]);
    project.write("a.png", png(3, 2));
    project.write("really-a-png.jpg", png(4, 2));
    assert_eq!(project.headless("Look.").answer(), "seen");
    assert_eq!(images(api, &project.model.last()), [sent(&png(3, 2)), sent(&png(4, 2))]);
    assert_lacks(&project.read(project.log_path()), &BASE64_STANDARD.encode(png(3, 2)));
}

fn refused_images_give_way_to_a_note(api: Api) {
    let (too_many, too_big) =
        (api.refusal(400, "Too many images: at most 20"), api.refusal(413, "Too large"));
    let names = || (1..=30).map(|n| format!("{n}.png"));
    let project = project(
        api,
        [look(names()), too_many, too_big, say("seen"), say("next"), look(["1.png"]), say("again")],
    );
    for (name, width) in names().zip(1..) {
        project.write(name, png(width, 1));
    }
    assert_eq!(project.headless("Look.").answer(), "seen");
    assert_eq!(project.resume("Just text.").answer(), "next");
    assert_eq!(
        Vec::from_iter(project.model.requests().iter().map(|it| images(api, it).len())),
        [0, 30, 15, 7, 7]
    );
    assert_eq!(images(api, &project.model.last())[0], sent(&png(24, 1)));
    assert_has(&project.model.last().raw, "An image is left out");
    project.resume("The first again.").ok();
    assert_eq!(images(api, &project.model.last()).pop(), Some(sent(&png(1, 1))));
}

#[test]
fn claude_is_shown_the_image_of_a_call_that_failed() {
    let project = project(Api::Messages, [look(["a.png"]), say("seen")]);
    project.write("a.png", png(3, 2));
    let fail =
        r#"ctx.on("tools/post-execute", function(done, next) done.result.isError = true return next() end)"#;
    project.apply("fail", &[], fail);
    assert_eq!(project.headless("Look.").answer(), "seen");
    assert_eq!(images(Api::Messages, &project.model.last()), [sent(&png(3, 2))]);
}

#[test]
fn a_wide_image_is_scaled_and_what_is_no_image_is_refused() {
    let project = project(Api::Chat, [look(["wide.png", "text.png", "cut.png", "missing.png"]), say("seen")]);
    project.write("wide.png", png(9000, 10));
    project.write("text.png", "not an image\n");
    project.write("cut.png", &png(300, 300)[..60]);
    project.headless("Look.").ok();
    let (request, results) = (project.model.last(), project.model.last().results());
    assert_has(&results[0], "2000 by 2 pixels, scaled down from 9000 by 10");
    assert_has(&results[1], "text.png: it is not a PNG, JPEG, WebP or GIF image");
    assert_has(&results[2], "cannot be decoded");
    assert_eq!(project.log().outcomes()[..3], ["ok", "INVALID_IMAGE", "INVALID_IMAGE"]);
    let [Item::Image(_, data)] = &images(Api::Chat, &request)[..] else { panic!("expected one image") };
    assert_eq!(
        image::load_from_memory(&BASE64_STANDARD.decode(data.as_bytes()).unwrap()).unwrap().width(),
        2000
    );
}

#[test]
fn a_declared_model_takes_no_images_until_settings_say_so() {
    let project =
        project(Api::Chat, [look(["a.png"]), say("seen"), look(["a.png"]), say("blind"), say("gone")]);
    project.write("a.png", png(3, 2));
    project.headless("Look.").ok();
    resume_with(&project, &["--model", "mock/unlisted"], "Look again.").ok();
    let request = project.model.last();
    assert_eq!(images(Api::Chat, &request), []);
    assert_has(&request.results()[0], "this model does not take images");
    assert_has(&request.results()[1], "`input: [text, image]`");

    std::fs::remove_dir_all(project.dsh_home.join("attachments")).unwrap();
    assert_eq!(resume_with(&project, &["--model", "mock/m"], "And now?").answer(), "gone");
    assert_has(&project.model.last().results()[0], "its file is gone");
}

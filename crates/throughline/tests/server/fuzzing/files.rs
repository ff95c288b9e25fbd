//! Uploads, with their names and images' dimensions, and the paths of an agent's files.

use tokio::sync::mpsc;

use super::*;

/// Just enough of each type to be recognised and measured.
const VALID: [&[u8]; 8] = [
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10\0\0\0\x20\x08\x06\0\0\0",
    b"\xff\xd8\xff\xe0\0\x07JFIF\0\xff\xc0\0\x0b\x08\0\x20\0\x10\x01\x01\x11\0\xff\xd9",
    b"GIF89a\x10\0\x20\0\0\0\0;",
    b"RIFF\x16\0\0\0WEBPVP8X\n\0\0\0\0\0\0\0\x0f\0\0\x1f\0\0",
    b"RIFF\x16\0\0\0WEBPVP8L\n\0\0\0\x2f\x0f\xc0\x07\0\0\0\0\0\0",
    b"%PDF-1.7\n%%EOF",
    b"\xef\xbb\xbfname,caf\xc3\xa9\n",
    b"\xff\xfeH\0i\0=\xd8\0\xde",
];

#[tokio::test]
async fn any_upload_is_refused_or_kept_under_a_plain_name_as_what_it_is() {
    let model = StandIn::start(Provider::Anthropic).await;
    let (runtime, caller) = start(Agent::new(model.settings().connect().unwrap()), |runtime| runtime).await;
    let mut fuzzer = Fuzzer::new("uploads", ["GIF89a %PDF- RIFF WEBPVP8 IHDR"]);
    for _ in Fuzzer::rounds(500) {
        let (name, valid) = (fuzzer.text("folder/my café.png"), *fuzzer.pick(&VALID));
        let data = fuzzer.bytes(valid);
        let upload = NewAttachment { name, data: data.clone(), ..NewAttachment::default() };
        let about = match runtime.upload(&caller, upload).await {
            Ok(about) => about,
            Err(refusal) => {
                assert_eq!(refusal.code.status(), 422, "{refusal}");
                fuzzer.saw("refused");
                continue;
            }
        };
        let is_unsafe = |letter: char| letter.is_control() || "/\\\u{202e}".contains(letter);
        assert!(!about.name.contains(is_unsafe) && !about.name.trim_matches('.').is_empty(), "{about:?}");
        let (_, kept) = runtime.attachment(&caller, &about.id).await.unwrap();
        assert_eq!(about.size, kept.len() as u64);
        match about.media_type {
            MediaType::Text => {
                assert!(str::from_utf8(&kept).is_ok_and(|text| !text.is_empty() && !text.contains('\0')))
            }
            _ => assert_eq!(kept, data),
        }
        if about.media_type == MediaType::Png {
            let sides = data[16..24].as_chunks().0.iter().map(|side| u32::from_be_bytes(*side));
            assert!(sides.clone().all(|side| (1..=8000).contains(&side)), "{:?}", Vec::from_iter(sides));
        }
        fuzzer.saw(about.media_type.as_str());
    }
    fuzzer.must_have_seen(&[&MediaType::ALL.map(MediaType::as_str)[..], &["refused"]].concat());
}

#[tokio::test]
async fn any_path_is_refused_or_has_one_spelling_that_stays_inside_its_folder() {
    let (give, mut given) = mpsc::unbounded_channel();
    let tool = Tool::with_schema("give", "", json!({ "type": "object" }), move |_, context| {
        std::future::ready(Ok(give.send(context.files(false, 1000)).is_ok()))
    });
    let model = model::ScriptedModel::new(|_| model::Script::new().call("give", json!({})));
    let (runtime, caller) = start(Agent::new(Arc::new(model)).tool(tool).max_steps(1), |runtime| runtime).await;
    turn(&runtime, &caller, "a", "Hello").await;
    let (files, mut fuzzer) = (given.recv().await.unwrap(), Fuzzer::new("paths", ["C: .. ./ \\\\ //"]));
    for _ in Fuzzer::rounds(300) {
        let path = fuzzer.text("/notes/./old\\café.md");
        if let Err(refusal) = files.write(&path, "Hi".into()).await {
            assert_eq!(refusal.code, RefusalCode::InvalidValue);
            fuzzer.saw("refused");
            continue;
        }
        let listed = files.list(None).await.unwrap();
        let [FileEntry { path: spelling, .. }] = &listed[..] else { panic!("{listed:?}") };
        assert!(spelling.split('/').all(|segment| !["", ".", ".."].contains(&segment)), "{spelling:?}");
        assert!(!spelling.contains(|letter: char| letter.is_control() || "\\:".contains(letter)), "{spelling:?}");
        assert_eq!(files.read(&path).await.unwrap(), "Hi");
        files.delete(spelling).await.unwrap();
        fuzzer.saw("written");
    }
    fuzzer.must_have_seen(&["written", "refused"]);
}

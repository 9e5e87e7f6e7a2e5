//! The HTML report, as headless Chromium shows it.

use std::os::unix::fs::MetadataExt;

use crate::common::Sandbox;
use crate::designs::{self, DESIGN};
use crate::{ROOT, read, tool};

/// The document once the page's script has run, and then `actions`, without the scripts themselves.
fn shown(sandbox: &Sandbox, fragment: &str, actions: &str) -> String {
    let driver = format!("<script>{actions}</script></body>");
    let page = sandbox.write("driven.html", read(sandbox, "out.html").replace("</body>", &driver));
    let address = format!("file://{}#{fragment}", page.display());
    let profile = format!("--user-data-dir={}", sandbox.path("profile").display());
    let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --virtual-time-budget=2000 --dump-dom";
    // Chromium's sandbox does not start as root.
    let as_root = (page.metadata().unwrap().uid() == 0).then_some("--no-sandbox");
    let arguments: Vec<&str> = quiet.split(' ').chain(as_root).chain([&*profile, &*address]).collect();
    let document = tool(sandbox, "chromium", &arguments);
    document.split_once("<script id=\"data\"").expect("the page loads").0.to_owned()
}

/// From the element with that id to the next one that has any.
fn part<'d>(document: &'d str, id: &str) -> &'d str {
    let rest = document.split_once(&format!(" id=\"{id}\"")).expect("the element").1;
    rest.split(" id=\"").next().unwrap()
}

#[test]
fn the_whole_aes_fits_a_screen_and_a_small_page() {
    let (sandbox, elf) = (Sandbox::new(), format!("{ROOT}/programs/aes/aes.elf"));
    let outcome = sandbox.aleak(&["verify", "--cpu=ibex", &elf, "--html=out.html"]);
    assert_eq!(outcome.status, Some(1), "{outcome}");
    // The first line holds the path of the checkout.
    let lines: Vec<&str> = outcome.stdout.lines().skip(1).collect();
    assert!(lines.len() < 40 && lines.iter().all(|line| line.len() <= 120), "{outcome}");
    assert!(read(&sandbox, "out.html").len() < 5_000_000);

    let document = shown(&sandbox, "", "");
    let timeline = part(&document, "timeline");
    assert!(
        ["data_rdata_i", "register_file_i", "ram"].iter().all(|unit| timeline.contains(&format!(">{unit}<")))
    );
    let detail = part(&document, "detail");
    assert!(detail.contains("class=\"meeting overwrite\"") && detail.contains("key0[0]"), "{detail}");
    assert_eq!(detail.matches("<rect").count(), 8, "four values of two bits, under two secrets");
    let current =
        |pane| part(&document, pane).split_once(" current\"").unwrap().1.split("</a>").next().unwrap();
    assert!(current("functions").contains("lbu "), "{}", current("functions"));
    assert!(current("files").contains("LOAD_BYTE(temp, key1[i]);"), "{}", current("files"));
}

#[test]
fn the_filters_narrow_the_causes_and_the_timeline() {
    let sandbox = designs::two_leaks();
    sandbox.verify(&format!("{DESIGN} --model value --html out.html")).report();
    let choose = "byId('secret').value = 'a'; byId('secret').dispatchEvent(new Event('change'));";
    for (fragment, actions, kept, dropped) in
        [("", choose, "weak", "strong"), ("unit=strong", "", "strong", "weak")]
    {
        let document = shown(&sandbox, fragment, actions);
        assert!(part(&document, "count").contains("1 of 2 findings"), "{document}");
        for pane in ["timeline", "list", "detail"].map(|id| part(&document, id)) {
            let pane = pane.replace("strongest first", "");
            assert!(pane.contains(kept) && !pane.contains(dropped), "{pane}");
        }
        assert_eq!(
            part(&document, "detail").matches("class=\"gate\"").count(),
            3,
            "two inputs and their gate"
        );
    }
}

#[test]
fn hostile_names_stay_text_in_the_page() {
    let sandbox = designs::hostile();
    sandbox.verify(&format!("{DESIGN} --html out.html")).report();
    let document = shown(&sandbox, "", "byId('footer').append(`${document.images.length} images`)");
    assert!(document.contains("<title>leak: design.json") && part(&document, "footer").contains(">0 images"));
    for pane in ["secret", "list", "detail", "files"].map(|id| part(&document, id)) {
        assert!(pane.contains("&lt;/script&gt;&lt;img src=x"), "{pane}");
    }
}

#[test]
fn only_source_code_is_copied_into_the_page() {
    let sandbox = designs::hostile();
    sandbox.write("notes.txt", "private\nprivate\n");
    sandbox.write(DESIGN, read(&sandbox, DESIGN).replace("a <b>&%.v", "notes.txt"));
    sandbox.verify(&format!("{DESIGN} --html out.html")).report().assert_mentions("findings", "notes.txt:2");
    assert!(!read(&sandbox, "out.html").contains("private"));
}

#[test]
fn a_finding_without_a_cause_shows_its_probes_and_its_event() {
    let (sandbox, design) = (Sandbox::new(), format!("{ROOT}/netlists/dom_and/dom_and.json"));
    let formats = ["--html=out.html", "--sarif=out.sarif", "--junit=out.xml", "--vcd=out.vcd"];
    let accepting = ["verify", &design, "--order=2", "--baseline=known.toml", "--accept=first order only"];
    let outcome = sandbox.aleak(&[&accepting[..], &formats].concat());
    assert!(outcome.status == Some(3) && outcome.stdout.contains("ended the search"), "{outcome}");
    assert!(read(&sandbox, "out.sarif").contains("first order only"));
    sandbox.aleak(&["verify", &design, "--order=2", formats[1]]);
    assert!(read(&sandbox, "out.sarif").contains("\"ruleId\": \"leak\""));
    assert!(read(&sandbox, "out.xml").contains("errors=\"1\""));
    let document = shown(&sandbox, "", "");
    let detail = part(&document, "detail");
    assert!(detail.contains(" in cycle ") && !detail.contains("class=\"circuit\""), "{detail}");
    assert_eq!(detail.matches("<rect").count(), 4, "the event holds or not, under two secrets");
}

//! Skills through the proxy of a client, and through that of a host.

use mcp_core::{
    ResourceSpec, Selection,
    client::{Host, Proxy},
};

use super::*;

#[tokio::test]
async fn one_servers_skills_pass_between_any_transports_and_eras() {
    for (down, up) in WAYS.into_iter().flat_map(|down| WAYS.map(|up| (down, up))) {
        let upstream = open(plain(), server(skill("pdf", &[("a/b.png", b"\xff")])), up).await;
        let client = open(plain(), Proxy::for_client(upstream), down).await;
        assert_eq!(listed(&client).await, [PDF]);
        assert_eq!(client.skill(PDF).await.unwrap().read("a/b.png").await.unwrap(), b"\xff");
        assert_eq!(children(&client, "skill://pdf/a").await, ["skill://pdf/a/b.png"]);
        assert_eq!(code(client.skill("skill://word/SKILL.md").await), -32602);
        let list: Value = client.request("skills/list", json!({})).await.unwrap();
        assert!(down.1 == OLD || list["ttlMs"] == 0 && list["cacheScope"] == "private");
    }
}

fn twins(revision: mcp_core::Revision) -> Host {
    let one = skill("pdf", &[("guide.md", b"one")]).merge(skill("word", &[]).tag("text")).unwrap();
    let two = skill("pdf", &[("guide.md", b"two"), ("more/extra.md", b"extra")]);
    Host::builder(plain().revision(revision))
        .server("one", in_memory(server(one)))
        .server("Team two", in_memory(server(two)))
        .start()
}

const ONE: &str = "skill://one/pdf/SKILL.md";
const TWO: &str = "skill://Team%20two/pdf/SKILL.md";
const WORD: &str = "skill://one/word/SKILL.md";

#[tokio::test]
async fn two_servers_with_the_same_skill_do_not_mix_their_files() {
    for (down, up) in [(NEW, NEW), (NEW, OLD), (OLD, NEW), (OLD, OLD)] {
        let client = open(plain(), Proxy::for_host(twins(up)), (Way::Streamable, down)).await;
        assert_eq!(listed(&client).await, [TWO, ONE, WORD]);
        let mut files = Vec::new();
        for (uri, guide) in [(ONE, b"one"), (TWO, b"two")] {
            let pdf = client.skill(uri).await.unwrap();
            assert_eq!(pdf.load().await.unwrap(), skill_md("pdf"));
            assert_eq!(pdf.read("guide.md").await.unwrap(), guide);
            files.extend(pdf.info().files().iter().map(|file| file.uri.clone()));
        }
        files.insert(2, WORD.to_owned());
        let resources = client.resources().into_vec().await.unwrap();
        assert_eq!(Vec::from_iter(resources.into_iter().map(|it| it.uri)), files);

        assert_eq!(children(&client, "skill://one").await, ["skill://one/pdf", "skill://one/word"]);
        assert_eq!(children(&client, "skill://one/pdf").await, [ONE, "skill://one/pdf/guide.md"]);
        assert_eq!(code(client.read_directory("skill://one/pdf/more").await), -32602);
        for uri in ["skill://one/pdf/more/extra.md", "skill://one/pdf/../guide.md"] {
            let Err(mcp_core::client::ClientError::Protocol(error)) =
                client.read_resource(uri).await
            else {
                panic!("{uri} is read")
            };
            assert_eq!(error.data.unwrap()["uri"], uri);
        }

        // A server's own URI works, but not if both have the skill.
        let word = client.skill("skill://word/SKILL.md").await.unwrap();
        assert_eq!(word.load().await.unwrap(), skill_md("word"));
        assert_has(client.skill(PDF).await.unwrap_err(), &format!("Ask for `{ONE}` or `{TWO}`."));
        assert_has(client.read_resource("skill://pdf/more/extra.md").await.unwrap_err(), "Several");
        for uri in [PDF, "skill://one/absent/SKILL.md", "other://pdf/SKILL.md"] {
            assert_eq!(code(client.skill(uri).await), -32602);
        }
    }
}

#[tokio::test]
async fn tags_choose_among_the_skills_of_a_proxy() {
    for (tag, seen) in [("one", &[ONE, WORD][..]), ("text", &[WORD]), ("Team two", &[TWO])] {
        let proxy = Selection::new().tags([tag]).apply(Proxy::for_host(twins(NEW))).unwrap();
        let client = connect(proxy).await;
        assert_eq!(listed(&client).await, seen);
        for uri in [ONE, TWO, WORD] {
            let outcomes = [
                client.skill(uri).await.is_ok(),
                client.read_directory(uri.trim_end_matches("/SKILL.md")).await.is_ok(),
                client.read_resource(uri).await.is_ok(),
            ];
            assert_eq!(outcomes, [seen.contains(&uri); 3], "{uri} under {tag}");
        }
        if tag == "text" {
            assert_eq!(children(&client, "skill://one").await, ["skill://one/word"]);
        }
    }
}

#[tokio::test]
async fn skills_are_served_in_the_read_only_mode() {
    let reading = Selection::new().read_only();
    let proxy = Proxy::for_client(connect(server(skill("pdf", &[]))).await);
    for service in [reading.apply(server(skill("pdf", &[]))), reading.apply(proxy)] {
        assert_eq!(listed(&connect(service.unwrap()).await).await, [PDF]);
    }
}

#[tokio::test]
async fn a_skill_with_another_scheme_passes_and_opens_no_other_resource() {
    let text = skill_md("pdf");
    let (git, seen) = foreign(json!([entry("git://repo/pdf/SKILL.md", &text)]), &text);
    let client = connect(Proxy::for_host(Host::builder(plain()).server("hub", git).start())).await;
    let uri = "skill://hub+git/repo/pdf/SKILL.md";
    assert_eq!(listed(&client).await, [uri]);
    assert_eq!(children(&client, "skill://hub+git/repo/pdf").await, [uri]);
    for other in ["skill://hub+git/repo/secret", "skill://hub+file//etc/passwd"] {
        assert_has(client.read_resource(other).await.unwrap_err(), "not found");
    }
    assert_eq!(seen.count("resources/read") + seen.count("resources/directory/read"), 0);
    assert_eq!(client.skill(uri).await.unwrap().load().await.unwrap(), text);
    assert_eq!(seen.of("resources/read")[0]["params"]["uri"], "git://repo/pdf/SKILL.md");
}

#[tokio::test]
async fn a_server_without_the_extension_keeps_its_uris_and_takes_over_no_skill() {
    let resource = |uri| ResourceSpec::new(uri, "plain").handle(|_, _| async { Ok("plain") });
    let other = Router::new().with_resource(resource(ONE)).with_resource(resource(PDF));
    let host = Host::builder(plain())
        .server("plain", in_memory(server(other)))
        .server("one", in_memory(server(skill("pdf", &[]))));
    let client = connect(Proxy::for_host(host.start())).await;
    let resources = client.resources().into_vec().await.unwrap();
    assert_eq!(
        Vec::from_iter(resources.iter().map(|it| (&*it.uri, &*it.name))),
        [(PDF, "plain"), (ONE, "pdf")]
    );
    assert_eq!(client.skill(ONE).await.unwrap().load().await.unwrap(), skill_md("pdf"));
    assert_eq!(client.read_resource(PDF).await.unwrap().contents[0].text.as_deref(), Some("plain"));
    assert_eq!(code(client.skill(PDF).await), -32602);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_hangs_costs_no_other_its_skills() {
    let hangs = |_: Value, _| std::future::pending::<Result<Value>>();
    let hung = Router::new().extension(mcp_core::skills::EXTENSION, json!({}));
    let host = Host::builder(plain())
        .server("hung", in_memory(server(hung.method("skills/list", hangs))))
        .server("one", in_memory(server(skill("pdf", &[]))));
    let client = connect(Proxy::for_host(host.start())).await;
    let began = tokio::time::Instant::now();
    assert_eq!(listed(&client).await, [ONE]);
    assert_eq!(began.elapsed().as_secs(), 5);
}

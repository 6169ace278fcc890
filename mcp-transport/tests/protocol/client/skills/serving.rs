//! What a server answers, and to whom.

use mcp_core::Selection;
use mcp_transport::testing;

use super::*;

#[tokio::test]
async fn skills_are_listed_and_read_on_each_transport_and_era() {
    let text = format!("\u{feff}{}", skill_md("pdf").replace('\n', "\r\n"));
    let files: [(&str, &[u8]); 4] = [
        ("pdf/SKILL.md", text.as_bytes()),
        ("pdf/abc.txt", b"abc"),
        ("pdf/my assets/logo.png", b"\x89PNG\0"),
        ("pdf/my assets/empty", b""),
    ];
    for way in WAYS {
        let skills = Skills::from_files(files.map(|(path, bytes)| (path, bytes.to_vec()))).unwrap();
        let client = open(plain(), server(skills), way).await;
        let [pdf] = &client.skills().await.unwrap()[..] else { panic!("there is one skill") };
        assert_eq!([pdf.info().name(), pdf.info().description()], ["pdf", "About pdf."]);
        // The digest is the first example of FIPS 180.
        let digest = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        let abc = json!({ "uri": "skill://pdf/abc.txt", "digest": digest, "size": 3 });
        assert_eq!(json!(pdf.info().files()[1]), abc);
        assert_eq!(pdf.load().await.unwrap(), text[3..]);
        for (path, bytes) in files {
            assert_eq!(pdf.read(&path[4..]).await.unwrap(), bytes);
        }
        assert_eq!(client.skill(PDF).await.unwrap().info(), pdf.info());
        for method in ["skills/list", "skills/get"] {
            let result: Value = client.request(method, json!({ "uri": PDF })).await.unwrap();
            assert_eq!(result["cacheScope"] == "private" && result["ttlMs"] == 0, way.1 == NEW);
        }

        let root = json!(client.read_directory("skill://pdf").await.unwrap());
        let expected = json!([
            { "uri": PDF, "name": "pdf", "description": "About pdf.", "mimeType": "text/markdown", "size": text.len() },
            { "uri": "skill://pdf/abc.txt", "name": "abc.txt", "mimeType": "text/plain", "size": 3 },
            { "uri": "skill://pdf/my%20assets", "name": "my assets", "mimeType": "inode/directory" },
        ]);
        assert_eq!(root, expected);
        for spelling in ["skill://pdf/my%20assets", "skill://pdf/my assets/"] {
            assert_eq!(children(&client, spelling).await[1], "skill://pdf/my%20assets/logo.png");
        }
        for uri in
            ["skill://pdf/abc.txt", "skill://pd", "skill://pdf/..", "skill://", "file:///", ""]
        {
            assert_eq!(code(client.skill(uri).await), -32602);
            assert_eq!(code(client.read_directory(uri).await), -32602);
        }
        assert_has(client.read_resource("skill://pdf/../../x").await.unwrap_err(), "not found");
    }
}

#[tokio::test]
async fn a_long_list_has_pages() {
    let text = |n| format!("---\nname: s{n}\ndescription: {}\n---\n", "x".repeat(1000));
    let files = (0..600).map(|n| (format!("s{n}/SKILL.md"), text(n).into_bytes()));
    let client = connect(server(Skills::from_files(files).unwrap())).await;
    let first: Value = client.request("skills/list", json!({})).await.unwrap();
    assert!(first["nextCursor"].is_string() && first["skills"].as_array().unwrap().len() < 600);
    assert_eq!(listed(&client).await.len(), 600);
    assert_eq!(
        code(client.request::<Value>("skills/list", json!({ "cursor": "7" })).await),
        -32602
    );
}

#[tokio::test]
async fn a_caller_sees_only_the_skills_that_it_can_read() {
    let all = || {
        let staff = skill("team/staff", &[]).scope("staff");
        let own = skill("team/own", &[]).visible_if(|cx| cx.caller().key() == Some("ada"));
        server(skill("team/open", &[]).merge(staff).unwrap().merge(own).unwrap())
    };
    for (caller, seen) in [
        (Caller::new("bob"), &["open"][..]),
        (Caller::new("bob").with_scopes(["staff"]), &["open", "staff"]),
        (Caller::new("ada"), &["open", "own"]),
    ] {
        let client = testing::client(all()).caller(caller).await.unwrap();
        let roots = Vec::from_iter(seen.iter().map(|name| format!("skill://team/{name}")));
        assert_eq!(
            listed(&client).await,
            Vec::from_iter(roots.iter().map(|it| format!("{it}/SKILL.md")))
        );
        assert_eq!(children(&client, "skill://team").await, roots);
        for name in ["open", "own", "staff"] {
            let (root, uri) =
                (format!("skill://team/{name}"), format!("skill://team/{name}/SKILL.md"));
            let outcomes = [
                client.skill(&uri).await.is_ok(),
                client.read_directory(&root).await.is_ok(),
                client.read_resource(&uri).await.is_ok(),
            ];
            assert_eq!(outcomes, [seen.contains(&name); 3], "{name}");
        }
    }
}

#[tokio::test]
async fn the_settings_of_an_outer_router_cover_the_methods() {
    let router = || Router::from(skill("pdf", &[]));
    let bob = Caller::new("bob");
    let client = testing::client(server(router().scope("staff"))).caller(bob).await.unwrap();
    assert_eq!(code(client.skills().await), RpcError::INSUFFICIENT_SCOPE);
    assert_eq!(listed(&connect(server(router().visible_if(|_| false))).await).await, [""; 0]);
    let nested = connect(Server::builder("library", "1").nest("docs", router())).await;
    assert_eq!(nested.skill(PDF).await.unwrap().load().await.unwrap(), skill_md("pdf"));
}

#[tokio::test]
async fn tags_choose_among_skills() {
    let all = || {
        let skills = skill("pdf", &[]).tag("docs").merge(skill("plain", &[])).unwrap();
        server(skills).declare_tags(["other"])
    };
    for (tag, seen) in [("docs", &[PDF][..]), ("other", &[])] {
        let client = connect(Selection::new().tags([tag]).apply(all()).unwrap()).await;
        assert_eq!(listed(&client).await, seen);
        assert_eq!(code(client.skill("skill://plain/SKILL.md").await), -32602);
        assert_eq!(code(client.read_directory("skill://plain").await), -32602);
    }
}

#[test]
fn two_folders_cannot_share_a_skills_directory() {
    for (one, other) in [("pdf", "pdf"), ("pdf", "pdf/forms"), ("pdf/forms", "pdf")] {
        let refusal = skill(one, &[]).merge(skill(other, &[])).unwrap_err();
        assert_has(refusal, "`skill://pdf`: both folders have files");
    }
}

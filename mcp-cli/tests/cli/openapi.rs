//! `tenon openapi`. The crate `mcp-openapi` has the tests of requests and results.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use serde_json::json;

use crate::{host::*, support::Folder};

const DOCUMENT: &str = "
openapi: 3.0.3
components: { securitySchemes: { api-key: { type: apiKey, in: query, name: key } } }
security: [api-key: []]
paths:
  /pets:
    get: { operationId: listPets, tags: [pets] }
    post: { operationId: addPet, tags: [pets] }
    put: { operationId: broken, requestBody: { $ref: other.yaml } }
  /users:
    get: { operationId: listUsers, tags: [users] }
";

#[test]
fn it_takes_a_servers_flags_and_logs_no_credential() {
    let (folder, api) = (Folder::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    folder.write("api.yaml", DOCUMENT);
    let base_url = format!("--base-url=http://{}", api.local_addr().unwrap());
    let mut command =
        folder.tenon(&["openapi", "--read-only", "api.yaml", "--tags=pets", &base_url]);
    command.args(["--log-level=trace", "--log-requests=full"]);
    command.envs([("OPENAPI_API_KEY", "s3cret-key"), ("OPENAPI_AUTHORIZATION", "token s3cret")]);
    let mut server = Host::start(&mut command);
    let tools = server.ask(&request(1, "tools/list", json!({})))["result"]["tools"].take();
    assert_eq!((tools.as_array().unwrap().len(), &tools[0]["name"]), (1, &json!("listPets")));

    server.send(&call(2, "listPets", json!({})));
    let (mut connection, _) = api.accept().unwrap();
    let lines = BufReader::new(&connection).lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    assert_eq!(head[0], "GET /pets?key=s3cret-key HTTP/1.1");
    assert!(head.contains(&"authorization: token s3cret".to_owned()), "{head:?}");
    connection.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nRex").unwrap();
    assert_eq!(text(&server.stdout.json()), "Rex");
    let log = server.finish().join("\n");
    assert!(log.contains("skipped PUT /pets (broken)") && !log.contains("s3cret"), "{log}");
}

#[test]
fn a_bad_document_or_flag_is_named() {
    let folder = Folder::new();
    folder.write("old.json", r#"{"swagger": "2.0"}"#);
    folder.write("api.yaml", DOCUMENT);
    folder.run(&["openapi", "old.json"]).fails(1, "cannot read old.json: it is a Swagger 2.0");
    folder.run(&["openapi", "absent.yaml"]).fails(1, "cannot read absent.yaml");
    folder.run(&["openapi", "api.yaml", "--base-url=pets"]).fails(1, "a base URL starts with");
}

//! Questions for the user, the model and the client. Each handler serves every revision.

use mcp_core::{
    Ability,
    model::{CreateMessageParams, Role, SamplingMessage},
    prelude::*,
    serde::Serialize,
    serde_json,
};
use tokio::try_join;

use crate::{Everything, forms::*};

#[server(part = questions)]
impl Everything {
    /// Asks the user for a name and an email address.
    #[tool]
    async fn test_elicitation(&self, ask: &Ask, message: String) -> Result<String> {
        Ok(format!("User response: {}", describe(ask.form::<Account>(message).await?)?))
    }

    /// Shows a form in which each type of field has a default.
    #[tool]
    async fn test_elicitation_sep1034_defaults(&self, ask: &Ask) -> Result<String> {
        let answer = ask.form::<Defaults>("Is this right?").await?;
        Ok(format!("Elicitation completed: {}", describe(answer)?))
    }

    /// Shows a form with each kind of choice.
    #[tool]
    async fn test_elicitation_sep1330_enums(&self, ask: &Ask) -> Result<String> {
        let answer = ask.form::<Choices>("Take your pick.").await?;
        Ok(format!("Elicitation completed: {}", describe(answer)?))
    }

    /// Reports progress, and then asks the user.
    #[tool]
    async fn test_streaming_elicitation(&self, ask: &Ask, progress: &Progress) -> Result<String> {
        progress.step("Asking");
        greet_user(ask).await
    }

    /// Has the model answer a prompt.
    #[tool]
    async fn test_sampling(&self, ask: &Ask, prompt: String) -> Result<String> {
        let request = CreateMessageParams::new([SamplingMessage::new(Role::User, prompt)], 100);
        Ok(format!("LLM response: {}", ask.sample(request).await?.content.text()))
    }

    /// Fails unless the client can run its model.
    #[tool]
    async fn test_missing_capability(&self, ask: &Ask) -> Result<String> {
        make_greeting(ask).await
    }

    /// Greets the user by name.
    #[tool]
    async fn test_input_required_result_elicitation(&self, ask: &Ask) -> Result<String> {
        greet_user(ask).await
    }

    /// Asks the model for the capital of France.
    #[tool]
    async fn test_input_required_result_sampling(&self, ask: &Ask) -> Result<String> {
        let question = ask.sample("What is the capital of France?").key("capital_question");
        Ok(question.await?.content.text())
    }

    /// Lists the client's folders.
    #[tool]
    async fn test_input_required_result_list_roots(&self, ask: &Ask) -> Result<String> {
        list_roots(ask).await
    }

    /// Asks a question whose answer counts only together with its `requestState`.
    #[tool]
    async fn test_input_required_result_request_state(&self, ask: &Ask) -> Result<String> {
        Ok(format!("state-ok: {}", approve(ask).await?))
    }

    /// Asks a question. Like any handler, it never sees a `requestState` that was altered.
    #[tool]
    async fn test_input_required_result_tampered_state(&self, ask: &Ask) -> Result<bool> {
        approve(ask).await
    }

    /// Asks the user, the model and the client in one round.
    #[tool]
    async fn test_input_required_result_multiple_inputs(&self, ask: &Ask) -> Result<String> {
        let (user, model, client) =
            try_join!(greet_user(ask), make_greeting(ask), list_roots(ask))?;
        Ok([user, model, client].join("\n"))
    }

    /// Asks two questions, one after the other.
    #[tool]
    async fn test_input_required_result_multi_round(&self, ask: &Ask) -> Result<String> {
        let first = ask.form::<Name>("Step 1: What is your name?").key("step1");
        let Name { name } = first.await?.accepted().ok_or("The user gave no name.")?;
        let second = ask.form::<Color>("Step 2: What is your favorite color?").key("step2");
        let Color { color } = second.await?.accepted().ok_or("The user gave no color.")?;
        Ok(format!("{name} likes {color}."))
    }

    /// Gets a greeting in whichever way the client supports.
    #[tool]
    async fn test_input_required_result_capabilities(&self, ask: &Ask) -> Result<String> {
        if ask.can(Ability::Forms) {
            greet_user(ask).await
        } else if ask.can(Ability::Sampling) {
            make_greeting(ask).await
        } else {
            Ok("Hello!".to_owned())
        }
    }

    /// A prompt that asks the user what it should be about.
    #[prompt]
    async fn test_input_required_result_prompt(&self, ask: &Ask) -> Result<String> {
        let question = ask.form::<Background>("What context should the prompt use?");
        let answer = question.key("user_context").await?.accepted();
        Ok(format!("Keep this in mind: {}", answer.ok_or("The user gave no context.")?.context))
    }
}

pub async fn greet_user(ask: &Ask) -> Result<String> {
    let answer = ask.form::<Name>("What is your name?").key("user_name").await?;
    Ok(format!("Hello, {}!", answer.accepted().map_or("stranger".to_owned(), |form| form.name)))
}

async fn make_greeting(ask: &Ask) -> Result<String> {
    Ok(ask.sample("Generate a greeting").key("greeting").await?.content.text())
}

async fn list_roots(ask: &Ask) -> Result<String> {
    let roots = ask.roots().key("client_roots").await?;
    let uris: Vec<_> = roots.into_iter().map(|root| root.uri).collect();
    Ok(format!("Roots: {}", uris.join(", ")))
}

/// Without a key of its own, a question cannot be answered before it was asked.
async fn approve(ask: &Ask) -> Result<bool> {
    Ok(ask.form::<Approval>("Please confirm").await?.accepted().is_some_and(|form| form.ok))
}

fn describe(answer: Answer<impl Serialize>) -> Result<String> {
    Ok(match answer {
        Answer::Accepted(form) => {
            format!("action=accept, content={}", serde_json::to_string(&form)?)
        }
        Answer::Declined => "action=decline".to_owned(),
        Answer::Cancelled => "action=cancel".to_owned(),
    })
}

# A Dify chatflow that shows the passages of a ragsplice answer in the Citations panel. See docs/dify.md.
kind: app
version: 0.6.0
app:
  name: ragsplice
  description: Searches while the model writes, and shows what it used in the Citations panel.
  mode: advanced-chat
  icon: 🧵
  icon_background: "#E4FBCC"
  use_icon_as_answer_icon: false
dependencies:
  - type: marketplace
    current_identifier: null
    value:
      marketplace_plugin_unique_identifier:
        langgenius/openai_api_compatible:0.0.73@4cf123ffaa4556f079bed6c47f3a462cc825504b859b183239e74eb19136a4b5
workflow:
  conversation_variables: []
  environment_variables: []
  features:
    retriever_resource: { enabled: true }
    file_upload: { enabled: false }
    opening_statement: ""
    sensitive_word_avoidance: { enabled: false }
    speech_to_text: { enabled: false }
    suggested_questions: []
    suggested_questions_after_answer: { enabled: false }
    text_to_speech: { enabled: false, language: "", voice: "" }
  graph:
    viewport: { x: 0, y: 0, zoom: 0.7 }
    nodes:
      - id: question
        type: custom
        position: { x: 40, y: 240 }
        sourcePosition: right
        targetPosition: left
        data:
          type: start
          title: Question
          desc: ""
          variables: []

      - id: write
        type: custom
        position: { x: 340, y: 240 }
        sourcePosition: right
        targetPosition: left
        data:
          type: llm
          title: Write the answer
          desc: Change the prompt as you like, but keep the marker in the system message.
          model:
            provider: langgenius/openai_api_compatible/openai_api_compatible
            name: ragsplice
            mode: chat
            completion_params: {}
          prompt_template:
            - id: write-system
              role: system
              text: |-
                Answer the user's questions briefly and accurately.
                [[ragsplice:turn {{#sys.workflow_run_id#}}]]
          memory:
            query_prompt_template: "{{#sys.query#}}"
            role_prefix: { user: "", assistant: "" }
            window: { enabled: true, size: 8 }
          context: { enabled: false, variable_selector: [] }
          vision: { enabled: false }
          variables: []

      - id: show
        type: custom
        position: { x: 640, y: 240 }
        sourcePosition: right
        targetPosition: left
        data:
          type: answer
          title: Show the answer
          desc: ""
          answer: "{{#write.text#}}"
          variables: []

      - id: collect
        type: custom
        position: { x: 940, y: 240 }
        sourcePosition: right
        targetPosition: left
        data:
          type: llm
          title: Collect its passages
          desc: ragsplice replies with JSON and calls no model. Keep this to one message, with memory off.
          model:
            provider: langgenius/openai_api_compatible/openai_api_compatible
            name: ragsplice
            mode: chat
            completion_params: {}
          prompt_template:
            - id: collect-user
              role: user
              text: "[[ragsplice:citations {{#sys.workflow_run_id#}}]]"
          context: { enabled: false, variable_selector: [] }
          vision: { enabled: false }
          variables: []
          # The user already has the answer, so a failure from here on costs only the citations.
          error_strategy: default-value
          default_value:
            - { key: text, type: string, value: "" }

      - id: unpack
        type: custom
        position: { x: 1240, y: 240 }
        sourcePosition: right
        targetPosition: left
        data:
          type: code
          title: Unpack the JSON
          desc: ""
          code_language: python3
          code: |
            import json


            def main(reply: str) -> dict:
                # The reply is empty when the node before this one has failed.
                return {"passages": json.loads(reply)["passages"] if reply else []}
          variables:
            - { variable: reply, value_selector: [collect, text], value_type: string }
          outputs:
            passages: { type: "array[object]", children: null }
          error_strategy: default-value
          default_value:
            - { key: passages, type: "array[object]", value: "[]" }

      - id: cite
        type: custom
        position: { x: 1540, y: 240 }
        sourcePosition: right
        targetPosition: left
        data:
          type: llm
          title: Cite them
          desc: Dify cites the context of an LLM node. ragsplice replies with nothing and calls no model.
          model:
            provider: langgenius/openai_api_compatible/openai_api_compatible
            name: ragsplice
            mode: chat
            completion_params: {}
          prompt_template:
            - id: cite-user
              role: user
              text: "[[ragsplice:noop]] {{#context#}}"
          context: { enabled: true, variable_selector: [unpack, passages] }
          vision: { enabled: false }
          variables: []
          error_strategy: default-value
          default_value:
            - { key: text, type: string, value: "" }

      - id: finish
        type: custom
        position: { x: 1840, y: 240 }
        sourcePosition: right
        targetPosition: left
        data:
          type: answer
          title: Finish
          desc: Adds no text.
          answer: "{{#cite.text#}}"
          variables: []

    edges:
      - id: question-source-write-target
        type: custom
        source: question
        sourceHandle: source
        target: write
        targetHandle: target
        data: { sourceType: start, targetType: llm }
      - id: write-source-show-target
        type: custom
        source: write
        sourceHandle: source
        target: show
        targetHandle: target
        data: { sourceType: llm, targetType: answer }
      - id: show-source-collect-target
        type: custom
        source: show
        sourceHandle: source
        target: collect
        targetHandle: target
        data: { sourceType: answer, targetType: llm }
      - id: collect-source-unpack-target
        type: custom
        source: collect
        sourceHandle: source
        target: unpack
        targetHandle: target
        data: { sourceType: llm, targetType: code }
      - id: unpack-source-cite-target
        type: custom
        source: unpack
        sourceHandle: source
        target: cite
        targetHandle: target
        data: { sourceType: code, targetType: llm }
      - id: cite-source-finish-target
        type: custom
        source: cite
        sourceHandle: source
        target: finish
        targetHandle: target
        data: { sourceType: llm, targetType: answer }

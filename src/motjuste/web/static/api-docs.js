// Render the HTTP API reference from its OpenAPI description, with a form that sends a request to each route.

import { createElement, getElement } from "./dom.js";
import { readStoredValue } from "./storage.js";

/** Return the nodes of a description, in which backticks delimit code. */
function renderDescription(description = "") {
  return description.split("`").map((part, index) => (index % 2 === 1 ? createElement("code", {}, part) : part));
}

/** Return the nodes that name a JSON Schema's type. A reference becomes a link. */
function renderType(schema) {
  const schemaName = schema.$ref?.split("/").at(-1);
  if (schemaName) return [createElement("a", { href: `#${schemaName}` }, schemaName)];
  if (schema.anyOf) return schema.anyOf.flatMap((option, index) => [index > 0 ? " or " : "", ...renderType(option)]);
  if (schema.enum) return [schema.enum.join(", ")];
  if (schema.prefixItems) return [`[${schema.prefixItems.map(({ type }) => type).join(", ")}]`];
  if (schema.items) return ["list of ", ...renderType(schema.items)];
  return [schema.type];
}

/** Render `[name, schema, description]` entries as a definition list. */
function renderDefinitionList(entries) {
  const children = entries.flatMap(([name, schema, description]) => [
    createElement("dt", {}, createElement("code", {}, name)),
    createElement("dd", {}, createElement("i", {}, ...renderType(schema)), " ", ...renderDescription(description)),
  ]);
  return createElement("dl", {}, ...children);
}

function renderFields({ properties }) {
  return renderDefinitionList(Object.entries(properties).map(([name, schema]) => [name, schema, schema.description]));
}

function getJsonSchema({ content }) {
  return content["application/json"].schema;
}

/** Return the nodes of a form that sends a request. It has a body field only if there is an `exampleBody`. */
function renderRequestForm(path, method, exampleBody) {
  const bodyInput =
    exampleBody &&
    createElement("textarea", { rows: 3, "aria-label": `Body for ${path}` }, JSON.stringify(exampleBody));
  const sendButton = createElement("button", { type: "button" }, "Send");
  const output = createElement("pre", { role: "status" });
  sendButton.addEventListener("click", async () => {
    output.textContent = "Waiting…";
    try {
      const response = await fetch(path, { method, body: bodyInput?.value });
      output.textContent = `${response.status}\n${JSON.stringify(await response.json(), null, 2)}`;
    } catch (error) {
      output.textContent = String(error);
    }
  });
  return [bodyInput ?? "", sendButton, output];
}

function renderOperation(path, method, { description, requestBody, responses }) {
  const requestSchema = requestBody && getJsonSchema(requestBody);
  const responseEntries = Object.entries(responses).map(([statusCode, response]) => [
    statusCode,
    getJsonSchema(response),
    response.description,
  ]);
  return createElement(
    "article",
    {},
    createElement("h2", {}, `${method.toUpperCase()} ${path}`),
    createElement("p", {}, ...renderDescription(description)),
    ...(requestSchema ? [createElement("h3", {}, "Body"), renderFields(requestSchema)] : []),
    createElement("h3", {}, "Responses"),
    renderDefinitionList(responseEntries),
    ...renderRequestForm(path, method, requestSchema?.examples[0]),
  );
}

function renderSchema(name, schema) {
  return createElement(
    "article",
    { id: name },
    createElement("h2", {}, name),
    createElement("p", {}, ...renderDescription(schema.description)),
    renderFields(schema),
  );
}

document.documentElement.dataset.theme = readStoredValue("theme");
const container = getElement("docs");
const { paths, components } = await fetch("/openapi.json").then((response) => response.json());
for (const [path, operations] of Object.entries(paths)) {
  for (const [method, operation] of Object.entries(operations)) {
    container.append(renderOperation(path, method, operation));
  }
}
for (const [name, schema] of Object.entries(components.schemas)) container.append(renderSchema(name, schema));

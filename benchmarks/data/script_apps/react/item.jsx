import { useLoaderData } from "react-router";

export function loader({ params }) {
  const body = JSON.stringify({ query: "query Item($id: ID!) { item(id: $id) { text } }", variables: { id: params.id } });
  return fetch("/graphql", { method: "POST", headers: { "Content-Type": "application/json" }, body });
}

export function Component() {
  return (
    <article>
      <p>{useLoaderData().data.item.text}</p>
      <button onClick={() => fetch("/cart", { method: "POST" })}>Buy now</button>
    </article>
  );
}

import { createRoot } from "react-dom/client";
import { createBrowserRouter, Link, NavLink, Outlet, redirect, RouterProvider, useLoaderData } from "react-router";

function Layout() {
  const shelves = useLoaderData();
  return (
    <>
      <nav>{shelves.map((shelf) => <NavLink key={shelf} to={`/shelves/${shelf}`}>{shelf}</NavLink>)}</nav>
      <main><Outlet /></main>
    </>
  );
}

function Shelf() {
  const { text, items } = useLoaderData();
  return (
    <>
      <p>{text}</p>
      <ul>{items.map((item) => <li key={item}><Link to={`/items/${item}`}>Item {item}</Link></li>)}</ul>
    </>
  );
}

const router = createBrowserRouter([
  {
    path: "/",
    Component: Layout,
    HydrateFallback: () => "Loading…",
    loader: () => fetch("/api/shelves.json"),
    children: [
      { index: true, loader: () => redirect("/shelves/tools") },
      { path: "shelves/:name", Component: Shelf, loader: ({ params }) => fetch(`/api/shelves/${params.name}.json`) },
      { path: "items/:id", lazy: () => import("./item.jsx") },
    ],
  },
]);
createRoot(document.getElementById("root")).render(<RouterProvider router={router} />);

import { createApp, ref, watchEffect } from "vue/dist/vue.esm-bundler.js";
import { createRouter, createWebHashHistory, useRoute } from "vue-router";

const load = (path) => fetch(`/api/${path}.json`).then((answer) => answer.json());

const Archive = {
  template: `<p>{{ page.text }}</p>
    <ul><li v-for="post in page.posts"><RouterLink :to="{ name: 'post', params: { post } }">Post {{ post }}</RouterLink></li></ul>
    <RouterLink v-if="page.next" :to="{ query: { page: page.next } }">Older posts</RouterLink>`,
  setup() {
    const route = useRoute(), page = ref({});
    watchEffect(async () => (page.value = await load(`archive/${route.query.page ?? 1}`)));
    return { page };
  },
};
const Post = {
  props: ["post"],
  template: `<article>{{ text }}</article><RouterLink :to="'/posts/' + post + '/notes'">Notes</RouterLink><RouterView />`,
  setup: async (props) => await load(`posts/${props.post}`),
};
const Notes = { props: ["post"], template: "<section>{{ notes }}</section>", setup: async (props) => await load(`posts/${props.post}`) };

const routes = [
  { path: "/", redirect: "/archive" },
  { path: "/archive", component: Archive },
  { path: "/posts/:post", name: "post", component: Post, props: true, children: [{ path: "notes", component: Notes, props: true }] },
];
const template = `<header><RouterLink to="/archive">Journal</RouterLink></header>
  <main><RouterView v-slot="{ Component }"><Suspense><component :is="Component" /></Suspense></RouterView></main>`;
createApp({ template }).use(createRouter({ history: createWebHashHistory(), routes })).mount("#root");

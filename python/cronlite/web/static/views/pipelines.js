import { get } from "../frame/agent.js";
import { card, empty, heading, pager } from "../parts/layout.js";
import { pipelineList } from "../parts/pipeline-list.js";

export default {
  section: "Pipelines",
  title: () => "Pipelines",
  load: ({ query }) => get("/pipelines", { limit: 20, cursor: query.cursor }),
  draw: ({ pipelines, next }, { query }) => [
    heading("Pipelines", {
      about: "Groups of jobs that depend on one another, each named after its last job.",
    }),
    card(
      "Latest logical times",
      { aside: pipelines.length > 0 && "Newest on the right", footer: pager(query, next) },
      pipelines.length
        ? pipelineList(pipelines)
        : empty(
            "No pipelines yet",
            "Make one job depend on another, and they appear here.",
            "cronlite edit report --depends-on orders",
          ),
    ),
  ],
};

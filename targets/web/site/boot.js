// A classic script, so that it can explain itself where modules do not load.
import("./page.js").catch((error) => {
  const [hint, detail] = ["hint", "detail"].map((id) => document.getElementById(id));
  if (!hint || !detail) throw error;
  const fromDisk = location.protocol === "file:";
  hint.textContent = fromDisk ? "This page needs a web server" : "The page could not start";
  detail.textContent = fromDisk
    ? "In its folder, run “python3 -m http.server -b 127.0.0.1” and open http://localhost:8000."
    : `Check the connection and load it again, or try a newer browser. (${error.message})`;
});

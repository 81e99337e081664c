setTimeout(() => document.getElementById("again").submit(), 2000);

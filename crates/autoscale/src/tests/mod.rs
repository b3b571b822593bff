mod clock;
mod load;
